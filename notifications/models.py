from typing import Any

from django.conf import settings
from django.db import models

from outbox.housekeeping import prunable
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
    OWNER = "owner", "you are an owner"
    REVIEW_REQUESTED = "review_requested", "your review was requested"
    STATE_CHANGE = "state_change", "you changed the thread's state"
    SUBSCRIBED = "subscribed", "you are watching"


# No constraint, because users may live in another database than their workspaces.
USER: dict[str, Any] = {"on_delete": models.CASCADE, "db_constraint": False, "related_name": "+"}


class Subscription(models.Model):
    """A user's choice about one thread or, with no thread, about a whole scope."""

    workspace = models.TextField()
    scope = models.TextField()
    thread = models.TextField(blank=True)
    user = models.ForeignKey(settings.AUTH_USER_MODEL, **USER)
    reason = models.TextField(choices=Reason.choices)
    muted = models.BooleanField(default=False)  # For a scope: ignored, mentions included.
    changed_at = models.DateTimeField()

    allows_default_workspace = True

    class Meta:
        default_permissions = ()
        constraints = [
            TenantPolicy(name="notifications_subscription_tenant"),
            models.UniqueConstraint(
                name="notifications_subscription_once",
                fields=["workspace", "scope", "thread", "user"],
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
    user = models.ForeignKey(settings.AUTH_USER_MODEL, db_index=False, **USER)
    place = models.TextField()
    title = models.TextField()
    url = models.TextField()
    reason = models.TextField(choices=Reason.choices)
    state = models.TextField(choices=State.choices, db_default="unread")
    updated_at = models.DateTimeField()  # When the newest event happened, not when it arrived.
    read_at = models.DateTimeField(null=True)

    allows_default_workspace = True

    class Meta:
        default_permissions = ()
        indexes = [models.Index(name="notifications_inbox", fields=["user", "state", "updated_at"])]
        constraints = [
            TenantPolicy(name="notifications_notification_tenant"),
            CapabilityPolicy(
                name="notifications_notification_own",
                capability=OWN_INBOX.name,
                commands=["SELECT", "UPDATE"],
                match="user",
            ),
            models.UniqueConstraint(
                name="notifications_notification_once",
                fields=["workspace", "scope", "thread", "user"],
            ),
        ]

    @property
    def database(self) -> str | None:
        """Its key is unique only there."""
        return self._state.db


class Message(models.Model):
    """What one event says, kept once for all its mail. It also shows that the event was told."""

    id = models.UUIDField(primary_key=True)
    workspace = models.TextField()
    scope = models.TextField()
    thread = models.TextField()
    item = models.TextField()
    event_id = models.BigIntegerField()
    created_at = models.DateTimeField(db_index=True)  # The event's.

    sender = models.TextField()
    place = models.TextField()
    title = models.TextField()
    url = models.TextField()
    text = models.TextField()
    html = models.TextField()

    # While a job is telling many watchers: whom to leave out, and the last one that it told.
    not_for = models.JSONField(null=True)
    told_up_to = models.TextField(blank=True)

    allows_default_workspace = True

    class Meta:
        default_permissions = ()
        indexes = [models.Index(name="notifications_message_scope", fields=["workspace", "scope"])]
        constraints = [
            TenantPolicy(name="notifications_message_tenant"),
            prunable("notifications_message"),
        ]


class Preference(models.Model):
    """A user's own, across all workspaces. One who has none gets all mail."""

    class Email(models.TextChoices):
        ALL = "all", "Everything in my inbox"
        PARTICIPATING = "participating", "Only threads that I take part in"
        NONE = "none", "Nothing"

    user = models.OneToOneField(
        settings.AUTH_USER_MODEL, models.CASCADE, primary_key=True, related_name="+"
    )
    email = models.TextField(choices=Email.choices, default=Email.ALL)

    class Meta:
        default_permissions = ()

    def wants_mail(self, reason: str) -> bool:
        if self.email == self.Email.PARTICIPATING:
            return reason != Reason.SUBSCRIBED
        return self.email == self.Email.ALL
