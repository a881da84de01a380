from django.db import migrations, models
from django.db.migrations.operations.base import Operation

QUEUES = ["outboxevent", "outboxjob"]
STATES = [
    ("ready", "Ready"),
    ("scheduled", "Scheduled"),
    ("held", "Held"),
    ("suspect", "Quarantined"),
    ("processed", "Processed"),
    ("set_aside", "Set Aside"),
]


def changes_to_models_only(queue: str) -> list[Operation]:
    """The column `alone` stays, since workers of 0.1.0 use it during a rolling upgrade."""
    return [
        migrations.RemoveField(queue, "alone"),
        migrations.RenameField(queue, "setbacks", "transient_failures"),
        migrations.AlterField(
            queue, "transient_failures", models.IntegerField(db_column="setbacks", db_default=0)
        ),
        migrations.AlterField(
            queue, "state", models.TextField(choices=STATES, db_collation="C", db_default="ready")
        ),
    ]


class Migration(migrations.Migration):
    """Each new column is nullable, so adding it rewrites no table."""

    dependencies = [("outbox", "0002_insert_functions")]

    operations = [
        migrations.SeparateDatabaseAndState(
            state_operations=[each for queue in QUEUES for each in changes_to_models_only(queue)]
        ),
        # In the order in which a worker locks them.
        migrations.AddField("worker", "supervisor_id", models.BigIntegerField(null=True)),
        migrations.AddField("worker", "report", models.JSONField(null=True)),
        migrations.AddField("outboxevent", "exact_payload", models.TextField(null=True)),
        migrations.AddField("outboxjob", "exact_payload", models.TextField(null=True)),
        migrations.AddField("outboxjob", "moved_at", models.DateTimeField(null=True)),
    ]
