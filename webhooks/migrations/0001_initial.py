import django.db.models.deletion
import django.db.models.functions.datetime
from django.db import migrations, models

import tenancy.policies


class Migration(migrations.Migration):
    initial = True

    dependencies = []

    operations = [
        migrations.CreateModel(
            name="Endpoint",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("workspace", models.TextField()),
                ("scope", models.TextField(blank=True)),
                ("events", models.JSONField(default=list)),
                ("active", models.BooleanField(default=True)),
                ("url", models.TextField()),
                ("sealed_url", models.TextField()),
                ("sealed_secret", models.TextField()),
                (
                    "created_at",
                    models.DateTimeField(db_default=django.db.models.functions.datetime.Now()),
                ),
            ],
            options={
                "indexes": [
                    models.Index(fields=["workspace", "scope"], name="webhooks_endpoint_scope")
                ],
                "constraints": [
                    tenancy.policies.TenantPolicy(
                        field="workspace", name="webhooks_endpoint_tenant"
                    ),
                    tenancy.policies.CapabilityPolicy(
                        capability="outbox.operate",
                        commands=["SELECT"],
                        match="",
                        name="webhooks_endpoint_operate",
                    ),
                ],
            },
        ),
        migrations.CreateModel(
            name="Message",
            fields=[
                ("id", models.UUIDField(primary_key=True, serialize=False)),
                ("workspace", models.TextField()),
                ("event_id", models.BigIntegerField(db_index=True, null=True)),
                ("name", models.TextField()),
                ("body", models.BinaryField()),
                (
                    "created_at",
                    models.DateTimeField(
                        db_default=django.db.models.functions.datetime.Now(), db_index=True
                    ),
                ),
            ],
            options={
                "constraints": [
                    tenancy.policies.TenantPolicy(field="workspace", name="webhooks_message_tenant")
                ],
            },
        ),
        migrations.CreateModel(
            name="Delivery",
            fields=[
                ("id", models.UUIDField(primary_key=True, serialize=False)),
                ("workspace", models.TextField()),
                (
                    "state",
                    models.TextField(
                        choices=[
                            ("pending", "Pending"),
                            ("delivered", "Delivered"),
                            ("failed", "Failed"),
                        ],
                        default="pending",
                    ),
                ),
                ("failures", models.IntegerField(default=0)),
                (
                    "created_at",
                    models.DateTimeField(db_default=django.db.models.functions.datetime.Now()),
                ),
                (
                    "endpoint",
                    models.ForeignKey(
                        db_index=False,
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="deliveries",
                        to="webhooks.endpoint",
                    ),
                ),
                (
                    "message",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="deliveries",
                        to="webhooks.message",
                    ),
                ),
            ],
            options={
                "verbose_name_plural": "deliveries",
            },
        ),
        migrations.CreateModel(
            name="Attempt",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("workspace", models.TextField()),
                ("status", models.IntegerField(null=True)),
                ("error", models.TextField(blank=True)),
                ("reply", models.TextField(blank=True)),
                ("seconds", models.FloatField()),
                (
                    "created_at",
                    models.DateTimeField(db_default=django.db.models.functions.datetime.Now()),
                ),
                (
                    "delivery",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="attempts",
                        to="webhooks.delivery",
                    ),
                ),
            ],
            options={
                "constraints": [
                    tenancy.policies.TenantPolicy(
                        field="workspace", name="webhooks_attempt_tenant"
                    ),
                    tenancy.policies.CapabilityPolicy(
                        capability="outbox.operate",
                        commands=["SELECT"],
                        match="",
                        name="webhooks_attempt_operate",
                    ),
                    tenancy.policies.SameWorkspace(
                        field="delivery",
                        name="webhooks_attempt_delivery",
                        parent_workspace="workspace",
                        workspace="workspace",
                    ),
                ],
            },
        ),
        migrations.AddIndex(
            model_name="delivery",
            index=models.Index(fields=["endpoint", "created_at"], name="webhooks_delivery_log"),
        ),
        migrations.AddConstraint(
            model_name="delivery",
            constraint=tenancy.policies.TenantPolicy(
                field="workspace", name="webhooks_delivery_tenant"
            ),
        ),
        migrations.AddConstraint(
            model_name="delivery",
            constraint=tenancy.policies.CapabilityPolicy(
                capability="outbox.operate",
                commands=["SELECT"],
                match="",
                name="webhooks_delivery_operate",
            ),
        ),
        migrations.AddConstraint(
            model_name="delivery",
            constraint=tenancy.policies.SameWorkspace(
                field="endpoint",
                name="webhooks_delivery_endpoint",
                parent_workspace="workspace",
                workspace="workspace",
            ),
        ),
        migrations.AddConstraint(
            model_name="delivery",
            constraint=tenancy.policies.SameWorkspace(
                field="message",
                name="webhooks_delivery_message",
                parent_workspace="workspace",
                workspace="workspace",
            ),
        ),
    ]
