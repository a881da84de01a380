from fnmatch import fnmatchcase

from django.db import models
from django.db.models.functions import Now

from outbox.capabilities import OPERATE
from tenancy.policies import CapabilityPolicy, SameWorkspace, TenantPolicy


def shown_to_operators(table: str) -> CapabilityPolicy:
    return CapabilityPolicy(name=f"{table}_operate", capability=OPERATE.name, commands=["SELECT"])


class Endpoint(models.Model):
    """A URL that wants to hear of some events of one workspace."""

    workspace = models.TextField()
    scope = models.TextField(blank=True)  # Empty for all of the workspace.
    events = models.JSONField(default=list)
    active = models.BooleanField(default=True)
    url = models.TextField()  # For showing: credentials are masked.
    sealed_url = models.TextField()
    sealed_secret = models.TextField()
    created_at = models.DateTimeField(db_default=Now())

    class Meta:
        indexes = [models.Index(name="webhooks_endpoint_scope", fields=["workspace", "scope"])]
        constraints = [
            TenantPolicy(name="webhooks_endpoint_tenant"),
            shown_to_operators("webhooks_endpoint"),
        ]

    def __str__(self) -> str:
        return self.url

    def wants(self, name: str) -> bool:
        return any(fnmatchcase(name, pattern) for pattern in self.events)


class Message(models.Model):
    """A body, stored once, so that every attempt at every endpoint sends the same bytes."""

    id = models.UUIDField(primary_key=True)
    workspace = models.TextField()
    event_id = models.BigIntegerField(null=True, db_index=True)
    name = models.TextField()
    body = models.BinaryField()
    created_at = models.DateTimeField(db_default=Now(), db_index=True)

    class Meta:
        constraints = [TenantPolicy(name="webhooks_message_tenant")]


class Delivery(models.Model):
    """One message for one endpoint. Its id is the idempotency key of every attempt."""

    class State(models.TextChoices):
        PENDING = "pending"
        DELIVERED = "delivered"
        FAILED = "failed"

    id = models.UUIDField(primary_key=True)
    workspace = models.TextField()
    endpoint = models.ForeignKey(
        Endpoint, models.CASCADE, related_name="deliveries", db_index=False
    )
    message = models.ForeignKey(Message, models.CASCADE, related_name="deliveries")
    state = models.TextField(choices=State.choices, default=State.PENDING)
    failures = models.IntegerField(default=0)
    created_at = models.DateTimeField(db_default=Now())

    class Meta:
        verbose_name_plural = "deliveries"
        indexes = [models.Index(name="webhooks_delivery_log", fields=["endpoint", "created_at"])]
        constraints = [
            TenantPolicy(name="webhooks_delivery_tenant"),
            shown_to_operators("webhooks_delivery"),
            SameWorkspace(name="webhooks_delivery_endpoint", field="endpoint"),
            SameWorkspace(name="webhooks_delivery_message", field="message"),
        ]


class Attempt(models.Model):
    workspace = models.TextField()
    delivery = models.ForeignKey(Delivery, models.CASCADE, related_name="attempts")
    status = models.IntegerField(null=True)  # None if no reply came.
    error = models.TextField(blank=True)
    reply = models.TextField(blank=True)  # Only its start.
    seconds = models.FloatField()
    created_at = models.DateTimeField(db_default=Now())

    class Meta:
        constraints = [
            TenantPolicy(name="webhooks_attempt_tenant"),
            shown_to_operators("webhooks_attempt"),
            SameWorkspace(name="webhooks_attempt_delivery", field="delivery"),
        ]
