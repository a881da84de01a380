"""A leased row, and the ways in which its lease can end short of success."""

import random
from collections.abc import Sequence
from typing import Any, NamedTuple

from outbox.models import State
from outbox.retries import RetryPolicy
from outbox.worker.failures import Failure

FREE_SETBACKS = 20


class Row(NamedTuple):
    """In the order of `event_columns` and `job_columns`. Rows sort by lane, then by id."""

    lane: str
    id: int
    worker: int
    workspace: str
    name: str  # The event's type, or the job's name.
    payload: str
    attempts: int
    crashes: int
    setbacks: int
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
    crashes: int
    delay: float | None = None  # None keeps the row's place in its lane.
    waits_for: str = ""
    failures: Sequence[Failure] = ()
    setback: Failure | None = None  # Shown as the last error, but costs no attempt.

    def as_record(self) -> dict[str, Any]:
        attempts = self.row.attempts + bool(self.failures)
        shown = self.failures[0] if self.failures else self.setback
        return {
            "id": self.row.id,
            "worker": self.row.worker,
            "state": self.state,
            "waits_for": self.waits_for,
            "crashes": self.crashes,
            "attempts": attempts,
            "delay": self.delay,
            "setbacks": self.row.setbacks + 1 if self.setback else 0,
            "summary": shown and shown.summary,
            "cause": shown and shown.cause,
            "errors": [failure.as_record(attempts) for failure in self.failures],
        }


def failed(row: Row, failures: Sequence[Failure], retries: RetryPolicy) -> Outcome:
    """Use up an attempt."""
    delay = retries.delay_after(row.attempts + 1)
    if delay is None or any(failure.permanent for failure in failures):
        return Outcome(row, State.SET_ASIDE, crashes=0, delay=0, failures=failures)
    return Outcome(row, State.SCHEDULED, crashes=0, delay=delay, failures=failures)


def set_back(row: Row, failure: Failure, retries: RetryPolicy) -> Outcome:
    """An outage or a deadlock is free, unless this row meets one every time, for ten minutes."""
    if row.setbacks >= FREE_SETBACKS:
        return failed(row, [failure], retries)
    delay = min(2**row.setbacks - 1, 45) * random.uniform(0.8, 1.2)
    return Outcome(row, State.SCHEDULED, crashes=0, delay=delay, setback=failure)


def postponed(row: Row, delay: float) -> Outcome:
    return Outcome(row, State.SCHEDULED, crashes=0, delay=delay)


def held(row: Row, waits_for: str) -> Outcome:
    return Outcome(row, State.HELD, crashes=0, waits_for=waits_for)
