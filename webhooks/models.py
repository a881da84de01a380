from datetime import timedelta
from fnmatch import fnmatchcase

from django.db import models
from django.db.models.functions import Now
from django.utils import timezone

from outbox.capabilities import OPERATE
from outbox.housekeeping import prunable
from tenancy.policies import CapabilityPolicy, SameWorkspace, TenantPolicy

LOG_LIFETIME = timedelta(days=30)
DEFAULT_CONCURRENCY = 4
SLOW_AFTER_FAILURES = 3


def shown_to_operators(table: str) -> CapabilityPolicy:
    return CapabilityPolicy(name=f"{table}_operate", capability=OPERATE.name, commands=["SELECT"])


class Endpoint(models.Model):
    """A URL that wants to hear of some events of one workspace."""

    class Disabled(models.TextChoices):
        BY_OWNER = "by_owner", "It was turned off."
        GONE = "gone", "It answered 410 Gone."
        FAILING = "failing", "It kept failing for five days."
        NO_ACCESS = "no_access", "The person who set it up no longer has access."
        MOVED = "moved", "It was transferred from another owner."

    workspace = models.TextField()
    scope = models.TextField(blank=True)  # Empty for all of the workspace.
    events = models.JSONField(default=list)
    creator_id = models.TextField(blank=True)  # Who chose its URL, or took it over from them.
    created_at = models.DateTimeField(db_default=Now())

    url = models.TextField()  # For showing: credentials are masked.
    sealed_url = models.TextField()
    sealed_secret = models.TextField()
    sealed_old_secret = models.TextField(blank=True)
    old_secret_until = models.DateTimeField(null=True)

    concurrency = models.IntegerField(default=DEFAULT_CONCURRENCY)
    rate_limit = models.IntegerField(null=True)  # Requests a second.

    disabled = models.TextField(choices=Disabled.choices, blank=True)
    disabled_at = models.DateTimeField(null=True)
    failures = models.IntegerField(default=0)  # Since its last success.
    failing_since = models.DateTimeField(null=True)
    failed_at = models.DateTimeField(null=True)
    unsealable = models.BooleanField(default=False)

    allows_default_workspace = True

    class Meta:
        default_permissions = ()
        indexes = [models.Index(name="webhooks_endpoint_scope", fields=["workspace", "scope"])]
        constraints = [
            TenantPolicy(name="webhooks_endpoint_tenant"),
            shown_to_operators("webhooks_endpoint"),
        ]

    def __str__(self) -> str:
        return self.url

    @property
    def active(self) -> bool:
        return not self.disabled

    @property
    def slowed(self) -> bool:
        return self.active and (self.unsealable or self.failures >= SLOW_AFTER_FAILURES)

    @property
    def in_rotation(self) -> bool:
        return self.old_secret_until is not None and timezone.now() < self.old_secret_until

    def wants(self, name: str) -> bool:
        return any(fnmatchcase(name.lower(), pattern) for pattern in self.events)


class Message(models.Model):
    """A body, stored once, so that every attempt at every endpoint sends the same bytes."""

    id = models.UUIDField(primary_key=True)
    workspace = models.TextField()
    scope = models.TextField()
    name = models.TextField()
    body = models.BinaryField()
    created_at = models.DateTimeField(db_default=Now(), db_index=True)

    allows_default_workspace = True

    class Meta:
        default_permissions = ()
        constraints = [TenantPolicy(name="webhooks_message_tenant"), prunable("webhooks_message")]


class Delivery(models.Model):
    """One message for one endpoint."""

    class State(models.TextChoices):
        PENDING = "pending"
        DELIVERED = "delivered"
        FAILED = "failed"  # It used up its attempts.
        MISSED = "missed"  # Its endpoint was disabled.

    workspace = models.TextField()
    guid = models.UUIDField()  # The idempotency key of every attempt.
    endpoint = models.ForeignKey(
        Endpoint, models.CASCADE, related_name="deliveries", db_index=False
    )
    message = models.ForeignKey(Message, models.CASCADE, related_name="deliveries")
    state = models.TextField(choices=State.choices, default=State.PENDING)
    failures = models.IntegerField(db_default=0)
    hurried_after = models.IntegerField(db_default=0)  # No early try until `failures` passes it.
    redelivered = models.BooleanField(db_default=False)
    created_at = models.DateTimeField(db_default=Now())
    next_attempt_at = models.DateTimeField(null=True)

    allows_default_workspace = True

    class Meta:
        verbose_name_plural = "deliveries"
        default_permissions = ["view"]
        indexes = [models.Index(name="webhooks_delivery_log", fields=["endpoint", "id"])]
        constraints = [
            TenantPolicy(name="webhooks_delivery_tenant"),
            shown_to_operators("webhooks_delivery"),
            prunable("webhooks_delivery"),
            SameWorkspace(name="webhooks_delivery_endpoint", field="endpoint"),
            SameWorkspace(name="webhooks_delivery_message", field="message"),
        ]


class Attempt(models.Model):
    workspace = models.TextField()
    delivery = models.ForeignKey(Delivery, models.CASCADE, related_name="attempts")
    url = models.TextField()
    request_headers = models.JSONField()
    status = models.IntegerField(null=True)  # None if no reply came.
    error = models.TextField(blank=True)
    reply_headers = models.JSONField()
    reply = models.TextField(blank=True)  # Only its start.
    seconds = models.FloatField()
    created_at = models.DateTimeField(db_default=Now())

    allows_default_workspace = True

    class Meta:
        default_permissions = ()
        constraints = [
            TenantPolicy(name="webhooks_attempt_tenant"),
            shown_to_operators("webhooks_attempt"),
            prunable("webhooks_attempt"),
            SameWorkspace(name="webhooks_attempt_delivery", field="delivery"),
        ]

    @property
    def ok(self) -> bool:
        return self.status is not None and 200 <= self.status < 300

    def request_text(self) -> str:
        return "\n".join([f"POST {self.url}", *_lines(self.request_headers)])

    def reply_text(self) -> str:
        return "\n".join([str(self.status), *_lines(self.reply_headers), "", self.reply])


def _lines(headers: dict[str, str]) -> list[str]:
    return sorted(f"{name}: {value}" for name, value in headers.items())
