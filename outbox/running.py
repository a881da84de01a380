"""What the calling code is being run for."""

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, field
from datetime import datetime
from time import monotonic
from typing import Any
from uuid import NAMESPACE_OID, uuid5

from outbox.consumers import Envelope


@dataclass(slots=True)
class Stopwatch:
    """Times a job against its timeout."""

    started_at: float = field(default_factory=monotonic)
    paused_at: float | None = None

    def elapsed(self) -> float:
        return (self.paused_at or monotonic()) - self.started_at


@dataclass(slots=True)
class Run:
    """One attempt at a job."""

    id: int
    name: str
    workspace: str
    attempt: int  # Counts from 1.
    is_last_attempt: bool
    created_at: datetime
    stopwatch: Stopwatch = field(default_factory=Stopwatch, repr=False)

    @property
    def idempotency_key(self) -> str:
        """The same on every attempt at this job, and different for every other job."""
        return str(uuid5(NAMESPACE_OID, f"{self.name} {self.id} {self.created_at.timestamp()}"))


running_job: ContextVar[Run | None] = ContextVar("running_job", default=None)
running_event: ContextVar[Envelope[Any] | None] = ContextVar("running_event", default=None)


def current_job() -> Run:
    """Return the attempt that the calling job is in."""
    run = running_job.get()
    if run is None:
        raise RuntimeError("current_job() works only in a job that a worker is running.")
    return run


@contextmanager
def off_the_clock() -> Iterator[None]:
    """Leave the block out of the calling job's timeout: the wait is for other jobs."""
    run = running_job.get()
    stopwatch = run.stopwatch if run else Stopwatch()
    stopwatch.paused_at = paused_at = monotonic()
    try:
        yield
    finally:
        stopwatch.started_at += monotonic() - paused_at
        stopwatch.paused_at = None
