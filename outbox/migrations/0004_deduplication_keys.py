from django.db import migrations, models

import tenancy.policies


class Migration(migrations.Migration):
    dependencies = [
        ("outbox", "0003_supervised_worker"),
    ]

    operations = [
        migrations.CreateModel(
            name="DeduplicationKey",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("workspace", models.TextField()),
                ("queue", models.TextField()),
                ("name", models.TextField()),
                ("key", models.TextField()),
                ("row_id", models.BigIntegerField(null=True)),
                ("check_at", models.DateTimeField()),
                ("is_expiring", models.BooleanField(db_default=False)),
            ],
            options={
                "db_table": "outbox_deduplication_key",
                "default_permissions": (),
                "indexes": [
                    models.Index(fields=["queue", "check_at"], name="outbox_deduplication_check")
                ],
                "constraints": [
                    models.UniqueConstraint(
                        fields=("workspace", "queue", "name", "key"),
                        name="outbox_deduplication_once",
                    ),
                    tenancy.policies.TenantPolicy(
                        field="workspace", name="outbox_deduplication_tenant"
                    ),
                    tenancy.policies.CapabilityPolicy(
                        capability="outbox.work",
                        commands=["SELECT", "UPDATE", "DELETE"],
                        match="",
                        name="outbox_deduplication_work",
                    ),
                ],
            },
        ),
    ]
