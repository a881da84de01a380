"""A leased row, and the ways in which its lease can end short of success."""

import random
from collections.abc import Sequence
from typing import Any, NamedTuple

from outbox._queue.failures import Failure
from outbox._queue.needs import Need
from outbox._queue.retries import RetryPolicy
from outbox.models import State

FREE_TRANSIENT_FAILURES = 20  # In succession, which takes about ten minutes.


class Row(NamedTuple):
    """In the order of `event_columns` and `job_columns`. Rows sort by lane, then by id."""

    lane: str
    id: int
    lease: int
    workspace: str
    name: str  # The event's type, or the job's name.
    payload: str  # Empty if it is large, and has yet to be loaded.
    attempts: int
    crashes: int
    transient_failures: int
    due: float  # Times are in seconds since the epoch: Django's datetimes are slow to load.
    created: float
    key: str | None = None
    actor_id: str = ""
    scope: str = ""
    consumers: str = "[]"
    done: str = "[]"
    replayed: bool = False


class Outcome(NamedTuple):
    row: Row
    state: State
    crashes: int = 0
    delay: float | None = None  # None keeps the row's place in its lane.
    need: Need | None = None
    failures: Sequence[Failure] = ()  # Together, these cost one attempt.
    excused: Failure | None = None  # Shown as the last error, but costs no attempt.

    def as_record(self) -> dict[str, Any]:
        attempts = self.row.attempts + bool(self.failures)
        shown = self.failures[0] if self.failures else self.excused
        in_succession = 0
        if shown and shown.transient and not self.failures:
            in_succession = min(self.row.transient_failures + 1, _most_counted(shown))
        return {
            "id": self.row.id,
            "lease": self.row.lease,
            "state": self.state,
            "waits_for": str(self.need or ""),
            "crashes": self.crashes,
            "attempts": attempts,
            "delay": self.delay,
            "setbacks": in_succession,
            "summary": shown and shown.summary,
            "cause": shown and shown.cause,
            "errors": [failure.as_record(attempts) for failure in self.failures],
        }


def failed(row: Row, failures: Sequence[Failure], retries: RetryPolicy) -> Outcome:
    """Use up an attempt. A transient failure is free, unless this row meets one every time."""
    guilty = [failure for failure in failures if not failure.transient]
    if not guilty and row.transient_failures < FREE_TRANSIENT_FAILURES:
        pause = min(2**row.transient_failures - 1, 45) * random.uniform(0.8, 1.2)
        return Outcome(row, State.SCHEDULED, delay=pause, excused=failures[0])
    delay = retries.delay_after(row.attempts + 1)
    if delay is None or any(failure.permanent for failure in guilty):
        return Outcome(row, State.SET_ASIDE, delay=0, failures=guilty or failures)
    return Outcome(row, State.SCHEDULED, delay=delay, failures=guilty or failures)


def _most_counted(failure: Failure) -> int:
    """A blameless failure makes the next pause longer, but never brings the row to the limit."""
    return FREE_TRANSIENT_FAILURES // 2 if failure.blameless else FREE_TRANSIENT_FAILURES


def postponed(row: Row, delay: float) -> Outcome:
    return Outcome(row, State.SCHEDULED, delay=delay)


def held(row: Row, need: Need) -> Outcome:
    return Outcome(row, State.HELD, need=need)


def quarantined(row: Row, crashes: int) -> Outcome:
    return Outcome(row, State.QUARANTINED, crashes)
