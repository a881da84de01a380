"""What the event loop and the job loop have in common: when to look, and how to treat suspects."""

from collections.abc import Sequence
from time import monotonic

from outbox import wakeups
from outbox.worker.crew import Crew
from outbox.worker.loop import POLL, Loop
from outbox.worker.queue import Queue
from outbox.worker.rota import Rota
from outbox.worker.rows import Outcome, Row, held

SOON = 0.05
# Work that returns within this many seconds of its timeout fails, but costs no restart.
PATIENCE = 3.0


class ClaimingLoop(Loop):
    def __init__(self, crew: Crew, queue: Queue, ready: Sequence[Rota], suspects: Rota) -> None:
        super().__init__(crew, f"{queue.noun}s")
        self.queue = queue
        self.ready = ready
        self.suspects = suspects
        for rota in (*ready, suspects):
            rota.exhaustive = crew.once
        # For --once: when the last step began that left nothing to do, and when work last ended.
        self.idle_since = 0.0
        self.worked_at = 0.0
        # A claimed suspect that is waiting for the floor to clear.
        self.waiting_suspect: Row | None = None
        self._look_until = 0.0
        self._suspects_due_at = 0.0

    def stuck(self) -> list[Outcome]:
        """Return what is to become of rows whose work will not return. Any thread may ask."""
        raise NotImplementedError

    def needs_restart(self) -> bool:
        return bool(self.stuck())

    def keep_alive(self) -> None:
        """Called by the supervisor on each tick."""

    def close(self) -> None:
        """Called by the supervisor when the worker has stopped."""

    def may_hold_rows(self) -> bool:
        """Finding a worker's rows means reading the whole backlog, which a clean stop can skip."""
        return bool(
            self.is_alive() or self.errors_in_a_row or self.waiting_suspect or self.crew.fatal
        )

    def hint(self) -> None:
        """There may be new rows, and for a moment more may come unannounced."""
        self._look_until = monotonic() + wakeups.GAP
        self.awake.set()

    def expect_suspects(self) -> None:
        """Rows have been recovered, and each has kept its old place."""
        self._suspects_due_at = 0.0
        for rota in (*self.ready, self.suspects):
            rota.bookmarks.expect_stragglers()
        self.awake.set()

    def suspects_are_due(self) -> bool:
        """Suspects are rare, so after finding none, most claims do not look."""
        return self.waiting_suspect is None and monotonic() >= self._suspects_due_at

    def claim_suspect(self) -> Row | None:
        for row in self.suspects.claim(self.crew.lease.worker_id, 1):
            return row
        if not self.crew.once:
            self._suspects_due_at = monotonic() + 2 * POLL
        return None

    def without_paused(self, rows: list[Row]) -> list[Row]:
        """Hold the rows of paused workspaces, and return the rest."""
        paused = self.crew.selection.paused
        if not paused:
            return rows
        needs = [(row, f"workspace {row.workspace}") for row in rows]
        self.settle([held(row, need) for row, need in needs if need in paused])
        return [row for row, need in needs if need not in paused]

    def take_floor(self) -> Row | None:
        """Return the waiting suspect once nothing else is running, marked as running alone."""
        row = self.waiting_suspect
        if row is None or not self.crew.floor.reserve(self):
            return None
        with self.queue.transaction():
            still_ours = self.queue.execute("mark_alone", {"id": row.id, "worker": row.worker})
        self.waiting_suspect = None
        if not still_ours:
            self.crew.floor.give_back(self)
        return row if still_ours else None

    def settle(self, outcomes: Sequence[Outcome]) -> None:
        if outcomes:
            with self.queue.transaction():
                settled = self.queue.settle(outcomes)
            self.crew.journal.settled(self.queue, settled)

    def rest(self, *, blocked: bool = False, busy: bool = False) -> float:
        """Return how long to sleep after a step that found nothing to claim."""
        if (
            blocked
            or self.waiting_suspect
            or any(r.contended for r in (*self.ready, self.suspects))
        ):
            return SOON
        if not busy:
            self.idle_since = self.stepped_at
            if self.crew.once:
                self.crew.attention.set()
        if self.stepped_at < self._look_until:
            return wakeups.GAP / 2
        return min(POLL, max(SOON, min(rota.throttled_for for rota in self.ready)))
