"""What a child needs of whatever runs its rows, be they events or jobs."""

import os
from abc import ABC, abstractmethod
from collections.abc import Sequence
from time import monotonic

from outbox._queue.needs import Kind, Need
from outbox._queue.rows import Outcome, Row, held, quarantined
from outbox._worker.claiming.claimer import Claimer
from outbox._worker.context import Context
from outbox._worker.shared_state import lane_hash
from outbox._worker.unrecorded import RECORDING, Unrecorded


class Dispatcher(ABC):
    """Decides how many rows to claim and when each starts, and keeps them until they are recorded.

    `claim`, `accept` and `record` use the database, and are called by one thread.
    """

    claimers: Sequence[Claimer]

    def __init__(self, context: Context) -> None:
        self.context = context
        self.queue = context.queue
        self.unstarted = Unrecorded[Row](self.queue, lambda row: row)  # To hand back.
        # Of rows that were turned away.
        self._outcomes = Unrecorded[Outcome](self.queue, lambda outcome: outcome.row)

    @abstractmethod
    def claim(self) -> list[Row]:
        """Lease as many rows as there is room for."""

    @abstractmethod
    def add(self, rows: list[Row]) -> None:
        """Have the rows wait for a thread."""

    @abstractmethod
    def start_waiting(self) -> None:
        """Start as many as should start now. If the child is retired, hand them back instead."""

    @abstractmethod
    def run_waiting_here(self) -> None:
        """Run all that waits, in the calling thread and on its connections."""

    @abstractmethod
    def watch(self, frozen_for: float) -> None:
        """Deal with calls that run for too long. `frozen_for` seconds are not their fault."""

    @abstractmethod
    def record_ended(self) -> bool:
        """Write down how calls ended, and return whether any had."""

    @abstractmethod
    def is_empty(self) -> bool:
        """Whether nothing waits, runs or is unrecorded, apart from stuck calls."""

    @abstractmethod
    def wants_another_look(self) -> bool:
        """Whether the mere passing of time may let it claim or start more."""

    @abstractmethod
    def close(self) -> None:
        """The child is ending."""

    def accept(self, rows: list[Row]) -> None:
        """Take claimed rows, but for those of a paused workspace or of a lane under suspicion."""
        paused, now = self.context.selection.paused, monotonic()
        suspect = {lane for lane, until in self.context.suspect_lanes.items() if until > now}
        if paused or suspect:
            allowed = []
            for row in rows:
                if (need := Need(Kind.WORKSPACE, row.workspace)) in paused:
                    self._outcomes.append(held(row, need))
                elif lane_hash(row.lane) in suspect:
                    self._outcomes.append(quarantined(row, row.crashes))
                else:
                    allowed.append(row)
            rows = allowed
        self.add(rows)

    def record(self) -> None:
        turned_away = self._outcomes.record(self._settle)
        released = self.unstarted.record(self._release)
        if self.record_ended() or turned_away or released:
            self.context.shared.header.worked_at = monotonic()

    @property
    def is_idle(self) -> bool:
        return self.is_empty() and not (self.unstarted or self._outcomes)

    def _settle(self, outcomes: list[Outcome]) -> None:
        with self.queue.transaction(**RECORDING):
            settled = self.queue.settle(outcomes)
        self.context.reporter.settled(self.queue, settled)

    def _release(self, rows: list[Row]) -> None:
        with self.queue.transaction(**RECORDING):
            self.queue.release(rows)
        for row in rows:
            for claimer in self.claimers:
                claimer.cursors.rewind(row.lane, row.due)


def exit_if_forked(pid: int, error: BaseException | None) -> None:
    """A process that a handler has forked must not go on as a copy of the worker."""
    if os.getpid() != pid:
        code = error.code if isinstance(error, SystemExit) else error is not None
        os._exit(int(code or 0) if isinstance(code, int | None) else 1)
