"""A worker's options, and what the parts of one child process share."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from threading import Event

from outbox._queue.tables import Queue
from outbox._worker.reporter import Reporter
from outbox._worker.selection import Selection
from outbox._worker.shared_state import SharedState


@dataclass(frozen=True)
class Options:
    database: str
    selection: Selection
    once: bool = False
    processes: int = 1
    concurrency: int = 2048
    grace: float = 20.0
    max_memory: int = 512  # Megabytes by which a child may grow.
    liveness_file: str | None = None
    in_process: bool = False  # Children are threads, so that a test's mocks see their calls.


@dataclass
class Context:
    options: Options
    queue: Queue
    lease: int
    shared: SharedState
    reporter: Reporter
    is_isolated: bool = False
    # By a lane's hash, until when its rows go into quarantine.
    suspect_lanes: Mapping[int, float] = field(default_factory=dict)
    has_news: Event = field(default_factory=Event)  # Wakes the thread that claims and records.

    @property
    def selection(self) -> Selection:
        return self.options.selection

    @property
    def is_retired(self) -> bool:
        return bool(self.shared.header.is_retired)

    @property
    def is_ending(self) -> bool:
        """Whether it claims nothing more, and exits once its calls have ended or are stuck."""
        return self.is_retired or self.is_isolated
