from django.conf import settings
from django.db import models
from django.db.models.functions import Now

from tenancy.capabilities import Capability
from tenancy.policies import CapabilityPolicy, TenantPolicy

OWN_INBOX = Capability("notifications.own_inbox")
"""One user's notifications, in every workspace."""


class Reason(models.TextChoices):
    """Why someone hears of a thread. The label completes "You are receiving this because"."""

    ASSIGN = "assign", "you were assigned"
    AUTHOR = "author", "you started the thread"
    COMMENT = "comment", "you commented"
    MANUAL = "manual", "you subscribed to the thread"
    MENTION = "mention", "you were mentioned"
    REVIEW_REQUESTED = "review_requested", "your review was requested"
    STATE_CHANGE = "state_change", "you changed the thread's state"
    SUBSCRIBED = "subscribed", "you are watching"


class Subscription(models.Model):
    workspace = models.TextField()
    scope = models.TextField()
    thread = models.TextField()
    # No constraint: users may live in another database than their workspaces.
    user = models.ForeignKey(
        settings.AUTH_USER_MODEL, models.CASCADE, db_constraint=False, related_name="+"
    )
    reason = models.TextField(choices=Reason.choices)

    class Meta:
        constraints = [
            TenantPolicy(name="notifications_subscription_tenant"),
            models.UniqueConstraint(
                name="notifications_subscription_once", fields=["workspace", "thread", "user"]
            ),
        ]


class Notification(models.Model):
    """One thread in one user's inbox."""

    class State(models.TextChoices):
        UNREAD = "unread"
        READ = "read"
        DONE = "done"

    workspace = models.TextField()
    scope = models.TextField()
    thread = models.TextField()
    user = models.ForeignKey(
        settings.AUTH_USER_MODEL, models.CASCADE, db_constraint=False, related_name="+"
    )
    title = models.TextField()
    url = models.TextField()
    reason = models.TextField(choices=Reason.choices)
    state = models.TextField(choices=State.choices, db_default="unread")
    updated_at = models.DateTimeField()  # When the newest event happened, not when it arrived.

    class Meta:
        constraints = [
            TenantPolicy(name="notifications_notification_tenant"),
            CapabilityPolicy(
                name="notifications_notification_own",
                capability=OWN_INBOX.name,
                commands=["SELECT", "UPDATE"],
                match="user",
            ),
            models.UniqueConstraint(
                name="notifications_notification_once", fields=["workspace", "thread", "user"]
            ),
        ]


class Message(models.Model):
    """What one event says, kept once for all its mail. It also shows that the event was told."""

    id = models.UUIDField(primary_key=True)
    workspace = models.TextField()
    scope = models.TextField()
    thread = models.TextField()
    title = models.TextField()
    url = models.TextField()
    text = models.TextField()
    created_at = models.DateTimeField(db_default=Now(), db_index=True)

    class Meta:
        constraints = [TenantPolicy(name="notifications_message_tenant")]
