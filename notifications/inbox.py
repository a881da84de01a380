"""One user's inbox, across all their workspaces. It needs no unit of work, and may be in one."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

from django.db.models import Count, Q, QuerySet, TextField, Value
from django.db.models.functions import Concat, Now

from notifications.host import Reader, host, permitted
from notifications.models import OWN_INBOX, Notification
from notifications.subscriptions import Topic

State = Notification.State


@dataclass
class Inbox:
    """The threads that match, newest first, and that the host lets the user see at this moment.

    It can be counted and sliced, so Django's Paginator takes it.
    """

    user: Any
    matching: Q = field(default_factory=Q)

    def count(self) -> int:
        return sum(count for reader, count in self._scopes.items() if reader in self._allowed)

    def __len__(self) -> int:
        return self.count()

    def __getitem__(self, part: slice) -> Sequence[Notification]:
        visible = self._visible()
        with OWN_INBOX(self.user.pk):
            threads = list(visible.order_by("-updated_at", "-pk")[part])
        # One may have arrived from another scope since the host was asked.
        threads = [t for t in threads if Reader(t.user_id, t.workspace, t.scope) in self._allowed]
        if threads:
            host().refresh(threads)
        return threads

    def first(self) -> Notification | None:
        return next(iter(self[:1]), None)

    def mark(self, state: State) -> int:
        changing = self._visible().exclude(state=state)
        with OWN_INBOX(self.user.pk):
            return changing.update(state=state, read_at=None if state == State.UNREAD else Now())

    def _all(self) -> QuerySet[Notification]:
        return Notification.objects.filter(self.matching, user=self.user.pk)

    def _visible(self) -> QuerySet[Notification]:
        denied = [f"{r.workspace}\n{r.scope}" for r in self._scopes if r not in self._allowed]
        both = Concat("workspace", Value("\n"), "scope", output_field=TextField())
        return self._all().alias(both=both).exclude(both__in=denied)

    @cached_property
    def _scopes(self) -> dict[Reader, int]:
        with OWN_INBOX(self.user.pk):
            counts = self._all().values_list("workspace", "scope").annotate(rows=Count("*"))
            return {Reader(self.user.pk, workspace, scope): n for workspace, scope, n in counts}

    @cached_property
    def _allowed(self) -> set[Reader]:
        return permitted(self._scopes)


def unread(user: Any, **filters: Any) -> Inbox:
    return Inbox(user, Q(state=State.UNREAD, **filters))


def mark_read(user: Any, topic: Topic) -> None:
    """For the thread's own page, whose unit of work has already let the user in."""
    rows = Notification.objects.filter(**topic.keys, user=user.pk, state=State.UNREAD)
    rows.update(state=State.READ, read_at=Now())
