"""Events and jobs, which share one life cycle, and the workers that lease them."""

from django.db import models
from django.db.models import Q
from django.db.models.functions import Now

from outbox._queue.needs import Kind, Need
from outbox.capabilities import OPERATE, WORK
from tenancy.policies import CapabilityPolicy, Command, TenantPolicy

EMPTY_LIST = models.Value([], models.JSONField())


class State(models.TextChoices):
    READY = "ready"
    SCHEDULED = "scheduled"  # Delayed, or backing off. Becomes ready when it is due.
    HELD = "held"  # Waits for what `waits_for` names.
    QUARANTINED = "suspect"  # Was running when a process died, so it runs in an isolated one.
    PROCESSED = "processed"
    SET_ASIDE = "set_aside"


UNFINISHED = [State.READY, State.SCHEDULED, State.HELD, State.QUARANTINED]


def queue_indexes(table: str) -> list[models.Index]:
    """Each of the worker's queries fits exactly one of these, whatever the statistics say."""
    return [
        models.Index(
            name=f"{table}_claimable",
            fields=["state", "lane", "due_at"],
            condition=Q(state__in=["ready", "suspect"]),
        ),
        models.Index(
            name=f"{table}_parked",
            fields=["state", "waits_for", "due_at"],
            condition=Q(state__in=["scheduled", "held", "set_aside"]),
        ),
        models.Index(
            name=f"{table}_processed", fields=["processed_at"], condition=Q(state="processed")
        ),
    ]


def queue_policies(table: str) -> list[models.BaseConstraint]:
    commands: list[Command] = ["SELECT", "UPDATE", "DELETE"]
    return [
        TenantPolicy(name=f"{table}_tenant"),
        CapabilityPolicy(name=f"{table}_work", capability=WORK.name, commands=commands),
        CapabilityPolicy(name=f"{table}_operate", capability=OPERATE.name, commands=commands),
    ]


class QueueRow(models.Model):
    workspace = models.TextField()
    scope = models.TextField(db_default="")
    payload = models.JSONField()
    exact_payload = models.TextField(null=True)  # noqa: DJ001 Kept where jsonb would change it.
    created_at = models.DateTimeField(db_default=Now())

    state = models.TextField(choices=State.choices, db_default="ready", db_collation="C")
    lane = models.TextField(db_collation="C")
    due_at = models.DateTimeField(db_default=Now())
    waits_for = models.TextField(db_default="", db_collation="C")
    processed_at = models.DateTimeField(null=True)

    # The lease. It lasts for as long as that Worker row does.
    worker_id = models.BigIntegerField(null=True)
    crashes = models.IntegerField(db_default=0)
    # Outages and deadlocks in succession, which cost no attempt.
    transient_failures = models.IntegerField(db_default=0, db_column="setbacks")

    attempts = models.IntegerField("failures", db_default=0)  # Only those that failed.
    last_error = models.TextField(db_default="")
    cause = models.TextField(db_default="")  # The last error without its message, to group by.
    errors = models.JSONField(db_default=EMPTY_LIST)

    allows_default_workspace = True

    class Meta:
        abstract = True


class OutboxEvent(QueueRow):
    type = models.TextField()
    actor_id = models.TextField(db_default="")
    # The consumers that the publisher knew of. The event waits until each of them is done.
    consumers = models.JSONField(db_default=EMPTY_LIST)
    done = models.JSONField(db_default=EMPTY_LIST)
    # An operator sent it round again, for `consumers` and no others.
    replayed = models.BooleanField(db_default=False)

    class Meta:
        db_table = "outbox_event"
        verbose_name = "event"
        default_permissions = ["view"]
        permissions = [
            ("retry_outboxevent", "Can retry event"),
            ("discard_outboxevent", "Can discard event"),
        ]
        indexes = queue_indexes("outbox_event")
        constraints = queue_policies("outbox_event")

    def __str__(self) -> str:
        return f"{self.type} {self.pk}"

    @property
    def name(self) -> str:
        return self.type


class OutboxJob(QueueRow):
    name = models.TextField()
    key = models.TextField(null=True)  # noqa: DJ001
    # Not foreign keys: either row may be pruned first.
    event_id = models.BigIntegerField(null=True)
    collapsed_into = models.BigIntegerField(null=True)
    moved_at = models.DateTimeField(null=True)  # When it changed workspace while it was running.

    class Meta:
        db_table = "outbox_job"
        verbose_name = "job"
        default_permissions = ["view"]
        permissions = [
            ("retry_outboxjob", "Can retry job"),
            ("discard_outboxjob", "Can discard job"),
        ]
        indexes = [
            *queue_indexes("outbox_job"),
            models.Index(
                name="outbox_job_running", fields=["lane"], condition=Q(worker_id__isnull=False)
            ),
            models.Index(
                name="outbox_job_twins",
                fields=["key", "workspace", "name"],
                condition=Q(key__isnull=False, processed_at__isnull=True),
            ),
            models.Index(
                name="outbox_job_cause", fields=["event_id"], condition=Q(event_id__isnull=False)
            ),
        ]
        constraints = queue_policies("outbox_job")

    def __str__(self) -> str:
        return f"{self.name} {self.pk}"


class DeduplicationKey(models.Model):
    """Says that an event or a job has been written, for longer than that row may be kept."""

    workspace = models.TextField()
    queue = models.TextField()  # "event" or "job"
    name = models.TextField()
    key = models.TextField()
    row_id = models.BigIntegerField(null=True)  # Null only until its transaction writes the row.
    check_at = models.DateTimeField()
    is_expiring = models.BooleanField(db_default=False)  # The last check found its row finished.

    allows_default_workspace = True

    class Meta:
        db_table = "outbox_deduplication_key"
        default_permissions = ()
        indexes = [models.Index(name="outbox_deduplication_check", fields=["queue", "check_at"])]
        constraints = [
            models.UniqueConstraint(
                name="outbox_deduplication_once", fields=["workspace", "queue", "name", "key"]
            ),
            TenantPolicy(name="outbox_deduplication_tenant"),
            CapabilityPolicy(
                name="outbox_deduplication_work",
                capability=WORK.name,
                commands=["SELECT", "UPDATE", "DELETE"],
            ),
        ]


class Worker(models.Model):
    """A running `drain_outbox`, or one of its child processes.

    A child's row is its lease: renewing this one row renews the lease on all that the child holds.
    """

    host = models.TextField()
    pid = models.IntegerField()
    handles = models.JSONField(default=list)
    started_at = models.DateTimeField(db_default=Now())
    heartbeat_at = models.DateTimeField(db_default=Now())
    expires_at = models.DateTimeField()
    listening = models.BooleanField(null=True)  # Unknown until its first probe.
    supervisor_id = models.BigIntegerField(null=True)  # Of a child.
    # What a child was doing when it ended or was retired, until its rows have been rescued.
    report = models.JSONField(null=True)

    class Meta:
        default_permissions = ()

    def __str__(self) -> str:
        return f"worker {self.supervisor_id or self.pk} ({self.host}, pid {self.pid})"


class Overview(Worker):
    """Gives the admin's overview page its place in the menu."""

    class Meta:
        proxy = True
        default_permissions = ()
        verbose_name_plural = "overview"


class Pause(models.Model):
    """While this row exists, workers leave the work that it names waiting."""

    class Kind(models.TextChoices):
        CONSUMER = "consumer"
        JOB = "job"
        WORKSPACE = "workspace"

    kind = models.CharField(max_length=20, choices=Kind.choices)
    name = models.CharField(
        max_length=200, help_text="Of the consumer or the job. For a workspace, its key."
    )
    created_at = models.DateTimeField("paused since", db_default=Now(), editable=False)

    class Meta:
        default_permissions = ["view"]
        permissions = [("pause_work", "Can pause work"), ("resume_work", "Can resume work")]
        constraints = [models.UniqueConstraint(name="outbox_pause_once", fields=["kind", "name"])]

    def __str__(self) -> str:
        return str(self.need)

    @property
    def need(self) -> Need:
        return Need(Kind(self.kind), self.name)


class Throttle(models.Model):
    """Limits for one lane of jobs, in place of its job's `lane_limit`."""

    lane = models.TextField(primary_key=True, db_collation="C")
    concurrency = models.IntegerField()
    interval = models.FloatField()  # Seconds between starts. Zero for no limit.
    next_start_at = models.DateTimeField(db_default=Now())

    class Meta:
        default_permissions = ()


class Tally(models.Model):
    """A count that workers add to: one minute's for the chart, or a running total for metrics."""

    minute = models.DateTimeField()  # The epoch, for a running total.
    queue = models.TextField()
    name = models.TextField()
    measure = models.TextField()
    value = models.FloatField()

    class Meta:
        default_permissions = ()
        constraints = [
            models.UniqueConstraint(
                name="outbox_tally_once", fields=["minute", "queue", "name", "measure"]
            )
        ]
