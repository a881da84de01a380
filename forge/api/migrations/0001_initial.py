import django.db.models.deletion
import django.db.models.functions.datetime
from django.conf import settings
from django.db import migrations, models

import tenancy.policies


class Migration(migrations.Migration):
    initial = True

    dependencies = [
        migrations.swappable_dependency(settings.AUTH_USER_MODEL),
    ]

    operations = [
        migrations.CreateModel(
            name="IdempotencyKey",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("key_digest", models.TextField()),
                ("request_digest", models.TextField()),
                ("status", models.IntegerField(null=True)),
                ("answer", models.TextField(db_default="")),
                (
                    "created_at",
                    models.DateTimeField(
                        db_default=django.db.models.functions.datetime.Now(), db_index=True
                    ),
                ),
                (
                    "workspace",
                    models.ForeignKey(
                        db_index=False,
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="+",
                        to=settings.AUTH_USER_MODEL,
                    ),
                ),
            ],
            options={
                "constraints": [
                    tenancy.policies.TenantPolicy(
                        field="workspace", name="api_idempotencykey_tenant"
                    ),
                    tenancy.policies.CapabilityPolicy(
                        capability="forge.own_idempotency_keys",
                        commands=["SELECT", "INSERT", "UPDATE", "DELETE"],
                        match="workspace",
                        name="api_idempotencykey_own",
                    ),
                    tenancy.policies.CapabilityPolicy(
                        capability="outbox.work",
                        commands=["SELECT", "UPDATE", "DELETE"],
                        match="",
                        name="api_idempotencykey_prune",
                    ),
                    models.UniqueConstraint(
                        fields=("workspace", "key_digest"), name="api_idempotencykey_once"
                    ),
                ],
            },
        ),
    ]
