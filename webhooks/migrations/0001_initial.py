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
                ("creator_id", models.TextField(blank=True)),
                (
                    "created_at",
                    models.DateTimeField(db_default=django.db.models.functions.datetime.Now()),
                ),
                ("url", models.TextField()),
                ("sealed_url", models.TextField()),
                ("sealed_secret", models.TextField()),
                ("sealed_old_secret", models.TextField(blank=True)),
                ("old_secret_until", models.DateTimeField(null=True)),
                ("concurrency", models.IntegerField(default=4)),
                ("rate_limit", models.IntegerField(null=True)),
                (
                    "disabled",
                    models.TextField(
                        blank=True,
                        choices=[
                            ("by_owner", "It was turned off."),
                            ("gone", "It answered 410 Gone."),
                            ("failing", "It kept failing for five days."),
                            ("no_access", "The person who set it up no longer has access."),
                            ("moved", "It was transferred from another owner."),
                        ],
                    ),
                ),
                ("disabled_at", models.DateTimeField(null=True)),
                ("failures", models.IntegerField(default=0)),
                ("failing_since", models.DateTimeField(null=True)),
                ("failed_at", models.DateTimeField(null=True)),
                ("unsealable", models.BooleanField(default=False)),
            ],
            options={
                "default_permissions": (),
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
                ("scope", models.TextField()),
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
                "default_permissions": (),
                "constraints": [
                    tenancy.policies.TenantPolicy(
                        field="workspace", name="webhooks_message_tenant"
                    ),
                    tenancy.policies.CapabilityPolicy(
                        capability="outbox.work",
                        commands=["SELECT", "UPDATE", "DELETE"],
                        match="",
                        name="webhooks_message_prune",
                    ),
                ],
            },
        ),
        migrations.CreateModel(
            name="Delivery",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("workspace", models.TextField()),
                ("guid", models.UUIDField()),
                (
                    "state",
                    models.TextField(
                        choices=[
                            ("pending", "Pending"),
                            ("delivered", "Delivered"),
                            ("failed", "Failed"),
                            ("missed", "Missed"),
                        ],
                        default="pending",
                    ),
                ),
                ("failures", models.IntegerField(db_default=0)),
                ("hurried_after", models.IntegerField(db_default=0)),
                ("redelivered", models.BooleanField(db_default=False)),
                (
                    "created_at",
                    models.DateTimeField(db_default=django.db.models.functions.datetime.Now()),
                ),
                ("next_attempt_at", models.DateTimeField(null=True)),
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
                "default_permissions": ["view"],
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
                ("url", models.TextField()),
                ("request_headers", models.JSONField()),
                ("status", models.IntegerField(null=True)),
                ("error", models.TextField(blank=True)),
                ("reply_headers", models.JSONField()),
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
                "default_permissions": (),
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
                    tenancy.policies.CapabilityPolicy(
                        capability="outbox.work",
                        commands=["SELECT", "UPDATE", "DELETE"],
                        match="",
                        name="webhooks_attempt_prune",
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
            index=models.Index(fields=["endpoint", "id"], name="webhooks_delivery_log"),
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
            constraint=tenancy.policies.CapabilityPolicy(
                capability="outbox.work",
                commands=["SELECT", "UPDATE", "DELETE"],
                match="",
                name="webhooks_delivery_prune",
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
