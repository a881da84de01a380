"""One user's inbox, across all their workspaces. It needs no unit of work, and may be in one."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property, partial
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
    database: str | None = None  # Default: all those that the host names.

    def count(self) -> int:
        return sum(shelf.count() for shelf in self._shelves)

    def __len__(self) -> int:
        return self.count()

    def __getitem__(self, part: slice) -> Sequence[Notification]:
        if len(self._shelves) == 1:
            return self._shelves[0].newest(part)
        threads = [thread for shelf in self._shelves for thread in shelf.newest(slice(part.stop))]
        return sorted(threads, key=lambda thread: thread.updated_at, reverse=True)[part]

    def first(self) -> Notification | None:
        return next(iter(self[:1]), None)

    def mark(self, state: State) -> int:
        return sum(shelf.mark(state) for shelf in self._shelves)

    @cached_property
    def _shelves(self) -> list["_Shelf"]:
        rows = Notification.objects.filter(self.matching, user=self.user.pk)
        aliases = [alias for alias in host().databases(self.user) if self.database in (None, alias)]
        return [_Shelf(self.user.pk, rows.using(alias)) for alias in aliases]


class _Shelf:
    """The part of an inbox that is in one database. The host is asked with that one current."""

    def __init__(self, user_id: Any, rows: QuerySet[Notification]) -> None:
        self._open = partial(OWN_INBOX, user_id, using=rows.db)
        with self._open():
            counts = rows.values_list("workspace", "scope").annotate(rows=Count("*"))
            self._counts = {Reader(user_id, workspace, scope): n for workspace, scope, n in counts}
            self._allowed = permitted(self._counts)
        denied = [f"{r.workspace}\n{r.scope}" for r in self._counts if r not in self._allowed]
        both = Concat("workspace", Value("\n"), "scope", output_field=TextField())
        self._visible = rows.alias(both=both).exclude(both__in=denied)

    def count(self) -> int:
        return sum(count for reader, count in self._counts.items() if reader in self._allowed)

    def newest(self, part: slice) -> Sequence[Notification]:
        with self._open():
            found = self._visible.order_by("-updated_at", "-pk")[part]
            # One may have arrived from another scope since the host was asked.
            threads = [t for t in found if Reader(t.user_id, t.workspace, t.scope) in self._allowed]
            if threads:
                host().refresh(threads)
        return threads

    def mark(self, state: State) -> int:
        with self._open():
            changing = self._visible.exclude(state=state)
            return changing.update(state=state, read_at=None if state == State.UNREAD else Now())


def unread(user: Any, **filters: Any) -> Inbox:
    return Inbox(user, Q(state=State.UNREAD, **filters))


def mark_read(user: Any, topic: Topic) -> None:
    """For the thread's own page, whose unit of work has already let the user in."""
    rows = Notification.objects.filter(**topic.keys, user=user.pk, state=State.UNREAD)
    rows.update(state=State.READ, read_at=Now())
