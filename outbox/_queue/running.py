"""What the calling code is being run for."""

from contextvars import ContextVar
from dataclasses import dataclass, field
from datetime import datetime
from math import inf
from time import monotonic
from typing import TYPE_CHECKING, Any
from uuid import NAMESPACE_OID, uuid5

if TYPE_CHECKING:
    from outbox._queue.failures import Failure
    from outbox.consumers import Envelope


class Stopwatch:
    """Times a call against its timeout. In a `with` block it stands still."""

    __slots__ = (
        "interruption",
        "is_shared",
        "paused_at",
        "started_at",
        "timeout",
        "used_database_at",
    )

    def __init__(self, timeout: float = inf) -> None:
        self.timeout = timeout
        self.started_at = monotonic()
        self.paused_at: float | None = None
        self.used_database_at = -inf
        self.is_shared = False  # It is doing other jobs' work too, so may not be to blame.
        self.interruption: Failure | None = None  # Why the worker stopped one of its queries.

    def elapsed(self) -> float:
        return (self.paused_at or monotonic()) - self.started_at

    def elapsed_with_pause(self) -> float:
        """Waiting for a connection is not the call's fault, but others must not wait with it."""
        return monotonic() - self.started_at

    def __enter__(self) -> None:
        self.paused_at = monotonic()

    def __exit__(self, *error: object) -> None:
        self.started_at, self.paused_at = monotonic() - self.elapsed(), None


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
running_event: "ContextVar[Envelope[Any] | None]" = ContextVar("running_event", default=None)


def current_job() -> Run:
    """Return the attempt that the calling job is in."""
    run = running_job.get()
    if run is None:
        raise RuntimeError("current_job() works only in a job that a worker is running.")
    return run
