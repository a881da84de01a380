"""A leased row, and the ways in which its lease can end short of success."""

from collections.abc import Sequence
from datetime import datetime
from typing import Any, NamedTuple

from outbox.models import State
from outbox.retries import RetryPolicy
from outbox.worker.failures import Failure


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
    due: float
    created_at: datetime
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

    def as_record(self) -> dict[str, Any]:
        attempts = self.row.attempts + bool(self.failures)
        return {
            "id": self.row.id,
            "worker": self.row.worker,
            "state": self.state,
            "waits_for": self.waits_for,
            "crashes": self.crashes,
            "attempts": attempts,
            "delay": self.delay,
            "summary": self.failures[0].summary if self.failures else None,
            "cause": self.failures[0].cause if self.failures else None,
            "errors": [failure.as_record(attempts) for failure in self.failures],
        }


def failed(row: Row, failures: Sequence[Failure], retries: RetryPolicy) -> Outcome:
    """Use up an attempt."""
    delay = retries.delay_after(row.attempts + 1)
    if delay is None or any(failure.permanent for failure in failures):
        return Outcome(row, State.SET_ASIDE, crashes=0, delay=0, failures=failures)
    return Outcome(row, State.SCHEDULED, crashes=0, delay=delay, failures=failures)


def postponed(row: Row, delay: float) -> Outcome:
    return Outcome(row, State.SCHEDULED, crashes=0, delay=delay)


def held(row: Row, waits_for: str) -> Outcome:
    return Outcome(row, State.HELD, crashes=0, waits_for=waits_for)
