"""Subscribe to or mute a thread; watch or ignore a scope. Call these inside a unit of work."""

from typing import Any, NamedTuple

from django.db.models import QuerySet
from django.db.models.functions import Now

from notifications.models import Notification, Reason, Subscription
from tenancy.workspaces import Keyed, key_of


class Topic(NamedTuple):
    """One thread or, with no `thread`, a whole scope."""

    workspace: Keyed
    scope: Keyed | None
    thread: str = ""

    @classmethod
    def of(cls, row: Notification) -> "Topic":
        return cls(row.workspace, row.scope or None, row.thread)

    @property
    def keys(self) -> dict[str, str]:
        scope = "" if self.scope is None else key_of(self.scope)
        return {"workspace": key_of(self.workspace), "scope": scope, "thread": self.thread}

    def subscriptions(self) -> QuerySet[Subscription]:
        return Subscription.objects.filter(**self.keys)


def subscription_of(user: Any, topic: Topic) -> Subscription | None:
    return topic.subscriptions().filter(user=user.pk).first()


def hears_of(user: Any, topic: Topic) -> bool:
    """Whether ordinary activity in a thread reaches the user."""
    of_thread, of_scope = (subscription_of(user, t) for t in (topic, topic._replace(thread="")))
    chosen = [each for each in (of_thread, of_scope) if each]
    return bool(chosen) and not any(each.muted for each in chosen)


def subscribe(user: Any, topic: Topic, *, muted: bool = False) -> None:
    """A muted thread stays so until the user takes part or is addressed. A scope, for good."""
    reason = Reason.MANUAL if topic.thread else Reason.SUBSCRIBED
    row = Subscription(**topic.keys, user_id=user.pk, reason=reason, muted=muted, changed_at=Now())
    Subscription.objects.bulk_create(
        [row],
        update_conflicts=True,
        unique_fields=["workspace", "scope", "thread", "user"],
        update_fields=["reason", "muted", "changed_at"],
    )


def stop_watching(user: Any, topic: Topic) -> None:
    """Go back to hearing only of the scope's threads that the user takes part in."""
    topic._replace(thread="").subscriptions().filter(user=user.pk).delete()
