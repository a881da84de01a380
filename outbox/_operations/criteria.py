"""Which rows an operator means, in the admin or on the command line."""

import re
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from functools import reduce
from operator import or_
from typing import Any

from django.db.models import Q, QuerySet
from django.db.models.functions import Now
from django.utils import timezone

from outbox._queue import registry
from outbox.models import UNFINISHED, OutboxEvent, State

MAX_LAG = timedelta(minutes=5)

_overdue = Q(due_at__lt=Now() - MAX_LAG)
_idle = Q(worker_id=None)
_has_failed = Q(attempts__gt=0)

# What each view shows. Every branch names one state, so that it reads one partial index.
VIEWS: dict[str, list[Q]] = {
    "stuck": [
        Q(state=State.SET_ASIDE),
        Q(state=State.HELD),
        Q(state=State.QUARANTINED),
        Q(state=State.SCHEDULED) & (_has_failed | _overdue),
        Q(state=State.READY) & _overdue & _idle,
    ],
    "waiting": [Q(state=state) & _idle for state in (State.READY, State.QUARANTINED)],
    "running": [Q(state=state) & ~_idle for state in (State.READY, State.QUARANTINED)],
    "retrying": [Q(state=State.SCHEDULED) & _has_failed],
    "delayed": [Q(state=State.SCHEDULED) & ~_has_failed],
    "held": [Q(state=State.HELD)],
    "set_aside": [Q(state=State.SET_ASIDE)],
    "processed": [Q(state=State.PROCESSED)],
}

# Retrying a delayed job that has not failed would run it early.
RETRYABLE = (
    Q(state=State.SET_ASIDE)
    | Q(state__in=[State.SCHEDULED, State.QUARANTINED]) & _has_failed & _idle
)
DISCARDABLE = Q(state__in=[*UNFINISHED, State.SET_ASIDE]) & _idle


def view_of(state: str, *, running: bool, failing: bool) -> str:
    """Return the one word that operators see for a row."""
    if state == State.SCHEDULED:
        return "retrying" if failing else "delayed"
    if state in (State.READY, State.QUARANTINED):
        return "running" if running else "waiting"
    return state


@dataclass(frozen=True)
class Criteria:
    state: str = ""
    name: str = ""  # An event's type, or a job's name.
    consumer: str = ""
    cause: str = ""
    workspace: str = ""
    since: datetime | None = None
    search: str = ""  # An id or a scope.

    @property
    def searched_id(self) -> int | None:
        is_number = self.search.isdecimal() and len(self.search) < 19
        return int(self.search) if is_number else None

    def apply(self, rows: QuerySet[Any]) -> QuerySet[Any]:
        name_field = "type" if rows.model is OutboxEvent else "name"
        exact = {name_field: self.name, "cause": self.cause, "workspace": self.workspace}
        rows = rows.filter(**{field: value for field, value in exact.items() if value})
        if self.state:
            rows = rows.filter(reduce(or_, VIEWS[self.state]))
        if self.since:
            rows = rows.filter(created_at__gte=self.since)
        if self.search:
            rows = rows.filter(Q(scope=self.search) | Q(pk=self.searched_id or 0))
        if self.consumer:
            rows = rows.filter(self._concerns_consumer())
        return rows

    def _concerns_consumer(self) -> Q:
        """The events that it has yet to finish, and the processed ones that it did."""
        known = registry.consumers.get(self.consumer)
        meant = Q(consumers__contains=[self.consumer]) | Q(type__in=known.types if known else [])
        done, processed = Q(done__contains=[self.consumer]), Q(state=State.PROCESSED)
        return (processed & done) | (~processed & meant & ~done)


def moment(typed: str) -> datetime:
    """Read an age such as "90m", "2h" or "7d", or an ISO 8601 date or time."""
    if age := re.fullmatch(r"(\d{1,5}) ?([smhd])", typed.strip().lower()):
        unit = {"s": "seconds", "m": "minutes", "h": "hours", "d": "days"}[age[2]]
        return timezone.now() - timedelta(**{unit: int(age[1])})
    try:
        parsed = datetime.fromisoformat(typed.strip().upper())
        return (timezone.make_aware(parsed) if timezone.is_naive(parsed) else parsed).astimezone(
            UTC
        )
    except (ValueError, OverflowError):
        raise ValueError(f"{typed!r} is no age (90m, 2h, 7d) or time (2030-01-31T09:00).") from None
