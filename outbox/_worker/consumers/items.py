"""A claimed event on its way through its consumers, and the work that one thread is given."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from statistics import mode
from threading import Thread
from typing import Any, NamedTuple

from outbox._queue import conf
from outbox._queue.failures import Failure
from outbox._queue.rows import Row
from outbox._queue.running import Stopwatch
from outbox._worker.connections.lending import Loan
from outbox._worker.consumers.plans import Plan
from outbox._worker.shared_state import Slot
from outbox.consumers import Consumer, Envelope

LARGEST_BATCH = 2000


@dataclass(slots=True, eq=False)
class Item:
    row: Row
    plan: Plan
    todo: tuple[Consumer, ...]
    done: tuple[str, ...]
    recorded: tuple[str, ...]  # As much of `done` as the database knows.
    queued_at: float
    envelope: Envelope[Any] | None = None
    failures: tuple[Failure, ...] = ()
    is_interrupted: bool = False  # A consumer is still to do, but not under this lease.
    is_finished: bool = False  # In the database.
    # After a batch has failed or been slow:
    batch_limit: int = LARGEST_BATCH
    must_not_share: bool = False

    def succeed(self) -> None:
        self.done += (self.todo[0].name,)
        self.todo = self.todo[1:]

    def commit(self) -> None:
        """The call has succeeded, and its own transaction has recorded that."""
        self.is_finished = self.is_in_last_call
        self.succeed()
        self.recorded = self.done

    def fail(self, failure: Failure) -> None:
        """Later consumers still run, unless this one is about to be tried again at no cost."""
        self.failures += (failure._replace(consumer=self.todo[0].name),)
        self.todo = () if failure.transient else self.todo[1:]

    def interrupt(self) -> None:
        self.todo, self.is_interrupted = (), True

    @property
    def is_complete(self) -> bool:
        return not (self.todo or self.failures or self.is_interrupted or self.plan.missing)

    @property
    def is_in_last_call(self) -> bool:
        return len(self.todo) == 1 and not (self.failures or self.plan.missing)


def next_step(is_complete: bool) -> str:
    """Say what `outbox_record_events` is to do."""
    if not is_complete:
        return "continue"
    return "finish" if conf.retention_seconds() else "delete"


class Line(NamedTuple):
    """What waits together, and runs one task at a time.

    With no consumer, it is one lane's events, each of which goes through its plain consumers in
    turn. With one, it is that batch consumer's events: of one lane or, with none, of all.
    """

    lane: str | None
    consumer: Consumer | None = None


@dataclass(eq=False)
class Task:
    line: Line
    items: Sequence[Item]
    slot: Slot
    stopwatch: Stopwatch = field(default_factory=Stopwatch)  # Of the call that is running.
    current: Item | None = None  # In a plain consumer's call.
    thread: Thread | None = None
    loan: Loan | None = None
    is_abandoned: bool = False  # Its items are no longer its own, and it must do nothing more.
    has_committed: bool = False  # All that is left of the call is its commit hooks.
    # Seconds and events, by consumer.
    timings: dict[str, list[float]] = field(default_factory=dict)

    @property
    def main_lane(self) -> str:
        """The one with the most events here, which is suspected if the process dies or freezes."""
        return self.line.lane or mode([item.row.lane for item in self.items])

    def note_commit(self, items: Sequence[Item]) -> None:
        self.has_committed = True
        for item in items:
            item.commit()

    @property
    def is_in_last_call(self) -> bool:
        return self.current is self.items[-1] and len(self.current.todo) == 1
