import django.db.models.functions.datetime
from django.db import migrations, models

import tenancy.policies


class Migration(migrations.Migration):
    initial = True

    dependencies = []

    operations = [
        migrations.CreateModel(
            name="Throttle",
            fields=[
                ("lane", models.TextField(db_collation="C", primary_key=True, serialize=False)),
                ("concurrency", models.IntegerField()),
                ("interval", models.FloatField()),
                (
                    "next_start_at",
                    models.DateTimeField(db_default=django.db.models.functions.datetime.Now()),
                ),
            ],
            options={
                "default_permissions": (),
            },
        ),
        migrations.CreateModel(
            name="Worker",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("host", models.TextField()),
                ("pid", models.IntegerField()),
                ("handles", models.JSONField(default=list)),
                (
                    "started_at",
                    models.DateTimeField(db_default=django.db.models.functions.datetime.Now()),
                ),
                (
                    "heartbeat_at",
                    models.DateTimeField(db_default=django.db.models.functions.datetime.Now()),
                ),
                ("expires_at", models.DateTimeField()),
                ("listening", models.BooleanField(null=True)),
            ],
            options={
                "default_permissions": (),
            },
        ),
        migrations.CreateModel(
            name="OutboxEvent",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("workspace", models.TextField()),
                ("scope", models.TextField(db_default="")),
                ("payload", models.JSONField()),
                (
                    "created_at",
                    models.DateTimeField(db_default=django.db.models.functions.datetime.Now()),
                ),
                (
                    "state",
                    models.TextField(
                        choices=[
                            ("ready", "Ready"),
                            ("scheduled", "Scheduled"),
                            ("held", "Held"),
                            ("suspect", "Suspect"),
                            ("processed", "Processed"),
                            ("set_aside", "Set Aside"),
                        ],
                        db_collation="C",
                        db_default="ready",
                    ),
                ),
                ("lane", models.TextField(db_collation="C")),
                (
                    "due_at",
                    models.DateTimeField(db_default=django.db.models.functions.datetime.Now()),
                ),
                ("waits_for", models.TextField(db_collation="C", db_default="")),
                ("processed_at", models.DateTimeField(null=True)),
                ("worker_id", models.BigIntegerField(null=True)),
                ("alone", models.BooleanField(db_default=False)),
                ("crashes", models.IntegerField(db_default=0)),
                ("setbacks", models.IntegerField(db_default=0)),
                ("attempts", models.IntegerField(db_default=0, verbose_name="failures")),
                ("last_error", models.TextField(db_default="")),
                ("cause", models.TextField(db_default="")),
                ("errors", models.JSONField(db_default=models.Value([], models.JSONField()))),
                ("type", models.TextField()),
                ("actor_id", models.TextField(db_default="")),
                ("consumers", models.JSONField(db_default=models.Value([], models.JSONField()))),
                ("done", models.JSONField(db_default=models.Value([], models.JSONField()))),
                ("replayed", models.BooleanField(db_default=False)),
            ],
            options={
                "verbose_name": "event",
                "db_table": "outbox_event",
                "permissions": [
                    ("retry_outboxevent", "Can retry event"),
                    ("discard_outboxevent", "Can discard event"),
                ],
                "default_permissions": ["view"],
                "indexes": [
                    models.Index(
                        condition=models.Q(("state__in", ["ready", "suspect"])),
                        fields=["state", "lane", "due_at"],
                        name="outbox_event_claimable",
                    ),
                    models.Index(
                        condition=models.Q(("state__in", ["scheduled", "held", "set_aside"])),
                        fields=["state", "waits_for", "due_at"],
                        name="outbox_event_parked",
                    ),
                    models.Index(
                        condition=models.Q(("state", "processed")),
                        fields=["processed_at"],
                        name="outbox_event_processed",
                    ),
                ],
                "constraints": [
                    tenancy.policies.TenantPolicy(field="workspace", name="outbox_event_tenant"),
                    tenancy.policies.CapabilityPolicy(
                        capability="outbox.work",
                        commands=["SELECT", "UPDATE", "DELETE"],
                        match="",
                        name="outbox_event_work",
                    ),
                    tenancy.policies.CapabilityPolicy(
                        capability="outbox.operate",
                        commands=["SELECT", "UPDATE", "DELETE"],
                        match="",
                        name="outbox_event_operate",
                    ),
                ],
            },
        ),
        migrations.CreateModel(
            name="OutboxJob",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("workspace", models.TextField()),
                ("scope", models.TextField(db_default="")),
                ("payload", models.JSONField()),
                (
                    "created_at",
                    models.DateTimeField(db_default=django.db.models.functions.datetime.Now()),
                ),
                (
                    "state",
                    models.TextField(
                        choices=[
                            ("ready", "Ready"),
                            ("scheduled", "Scheduled"),
                            ("held", "Held"),
                            ("suspect", "Suspect"),
                            ("processed", "Processed"),
                            ("set_aside", "Set Aside"),
                        ],
                        db_collation="C",
                        db_default="ready",
                    ),
                ),
                ("lane", models.TextField(db_collation="C")),
                (
                    "due_at",
                    models.DateTimeField(db_default=django.db.models.functions.datetime.Now()),
                ),
                ("waits_for", models.TextField(db_collation="C", db_default="")),
                ("processed_at", models.DateTimeField(null=True)),
                ("worker_id", models.BigIntegerField(null=True)),
                ("alone", models.BooleanField(db_default=False)),
                ("crashes", models.IntegerField(db_default=0)),
                ("setbacks", models.IntegerField(db_default=0)),
                ("attempts", models.IntegerField(db_default=0, verbose_name="failures")),
                ("last_error", models.TextField(db_default="")),
                ("cause", models.TextField(db_default="")),
                ("errors", models.JSONField(db_default=models.Value([], models.JSONField()))),
                ("name", models.TextField()),
                ("key", models.TextField(null=True)),
                ("event_id", models.BigIntegerField(null=True)),
                ("collapsed_into", models.BigIntegerField(null=True)),
            ],
            options={
                "verbose_name": "job",
                "db_table": "outbox_job",
                "permissions": [
                    ("retry_outboxjob", "Can retry job"),
                    ("discard_outboxjob", "Can discard job"),
                ],
                "default_permissions": ["view"],
                "indexes": [
                    models.Index(
                        condition=models.Q(("state__in", ["ready", "suspect"])),
                        fields=["state", "lane", "due_at"],
                        name="outbox_job_claimable",
                    ),
                    models.Index(
                        condition=models.Q(("state__in", ["scheduled", "held", "set_aside"])),
                        fields=["state", "waits_for", "due_at"],
                        name="outbox_job_parked",
                    ),
                    models.Index(
                        condition=models.Q(("state", "processed")),
                        fields=["processed_at"],
                        name="outbox_job_processed",
                    ),
                    models.Index(
                        condition=models.Q(("worker_id__isnull", False)),
                        fields=["lane"],
                        name="outbox_job_running",
                    ),
                    models.Index(
                        condition=models.Q(("key__isnull", False), ("processed_at__isnull", True)),
                        fields=["key", "workspace", "name"],
                        name="outbox_job_twins",
                    ),
                    models.Index(
                        condition=models.Q(("event_id__isnull", False)),
                        fields=["event_id"],
                        name="outbox_job_cause",
                    ),
                ],
                "constraints": [
                    tenancy.policies.TenantPolicy(field="workspace", name="outbox_job_tenant"),
                    tenancy.policies.CapabilityPolicy(
                        capability="outbox.work",
                        commands=["SELECT", "UPDATE", "DELETE"],
                        match="",
                        name="outbox_job_work",
                    ),
                    tenancy.policies.CapabilityPolicy(
                        capability="outbox.operate",
                        commands=["SELECT", "UPDATE", "DELETE"],
                        match="",
                        name="outbox_job_operate",
                    ),
                ],
            },
        ),
        migrations.CreateModel(
            name="Pause",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                (
                    "kind",
                    models.CharField(
                        choices=[
                            ("consumer", "Consumer"),
                            ("job", "Job"),
                            ("workspace", "Workspace"),
                        ],
                        max_length=20,
                    ),
                ),
                (
                    "name",
                    models.CharField(
                        help_text="Of the consumer or the job. For a workspace, its key.",
                        max_length=200,
                    ),
                ),
                (
                    "created_at",
                    models.DateTimeField(
                        db_default=django.db.models.functions.datetime.Now(),
                        editable=False,
                        verbose_name="paused since",
                    ),
                ),
            ],
            options={
                "permissions": [
                    ("pause_work", "Can pause work"),
                    ("resume_work", "Can resume work"),
                ],
                "default_permissions": ["view"],
                "constraints": [
                    models.UniqueConstraint(fields=("kind", "name"), name="outbox_pause_once")
                ],
            },
        ),
        migrations.CreateModel(
            name="Tally",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("minute", models.DateTimeField()),
                ("queue", models.TextField()),
                ("name", models.TextField()),
                ("measure", models.TextField()),
                ("value", models.FloatField()),
            ],
            options={
                "default_permissions": (),
                "constraints": [
                    models.UniqueConstraint(
                        fields=("minute", "queue", "name", "measure"), name="outbox_tally_once"
                    )
                ],
            },
        ),
        migrations.CreateModel(
            name="Overview",
            fields=[],
            options={
                "verbose_name_plural": "overview",
                "proxy": True,
                "default_permissions": (),
                "indexes": [],
                "constraints": [],
            },
            bases=("outbox.worker",),
        ),
        # Room on each page lets a claim update its row in place, touching no index. The queues
        # turn over far faster than they grow, so vacuum goes by a count rather than a share.
        migrations.RunSQL(
            """
            ALTER TABLE outbox_event SET (
                fillfactor = 50,
                autovacuum_vacuum_scale_factor = 0.01,
                autovacuum_vacuum_threshold = 50000
            );
            ALTER TABLE outbox_job SET (
                autovacuum_vacuum_scale_factor = 0.01,
                autovacuum_vacuum_threshold = 50000
            );
            """,
            migrations.RunSQL.noop,
        ),
    ]
