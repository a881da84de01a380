"""Claim a batch of events, and run their consumers."""

from concurrent.futures import Future
from math import inf
from time import monotonic

from django.db import Error

from outbox.models import State
from outbox.worker.batch import Batch
from outbox.worker.claiming_loop import PATIENCE, ClaimingLoop
from outbox.worker.connections import keep_transaction_alive
from outbox.worker.consuming import Call
from outbox.worker.crew import Crew
from outbox.worker.failures import timeout_failure
from outbox.worker.loop import POLL, STALL
from outbox.worker.queue import event_queue
from outbox.worker.rota import Rota
from outbox.worker.rows import Outcome, Row, failed
from outbox.worker.scout import Scout
from tenancy.errors import OutcomeUnknown

FIRST_BATCH = 100
LARGEST_BATCH = 2000
BATCH_SECONDS = 0.25
# Rows arrive whole, so large payloads get smaller batches.
BATCH_BYTES = 8 * 1024 * 1024
SCOUT_REST = 60.0  # After it has failed.


class EventLoop(ClaimingLoop):
    def __init__(self, crew: Crew, *, scouting: bool = True) -> None:
        queue = event_queue(crew.database)
        super().__init__(crew, queue, [Rota(queue, State.READY)], Rota(queue, State.SUSPECT))
        self.batch: Batch | None = None
        self._scout = Scout(crew.database)
        self._scout_from = 0.0 if scouting else inf
        self._ahead: Future[list[Row]] | None = None
        self._size = FIRST_BATCH
        self._consuming_at = 0.0
        self._lost_connection_in_batch = False

    def step(self) -> float:
        floor = self.crew.floor
        if alone := self.take_floor():
            try:
                self._consume([alone])
            finally:
                floor.give_back(self)
        if not floor.join(self, briefly=True):
            return self.rest(blocked=True)
        try:
            found = self._consume_suspects()
            found |= self._consume_ready(until=monotonic() + (0 if found else POLL))
        finally:
            floor.leave(self)
        return 0 if found else self.rest()

    def _consume_suspects(self) -> bool:
        found, until = False, monotonic() + BATCH_SECONDS
        while self.suspects_are_due() and monotonic() < until and not self.is_finished():
            with self.queue.transaction():
                row = self.claim_suspect()
            if row is None:
                break
            found = True
            if self.queue.must_run_alone(row):
                self.waiting_suspect = row
            else:
                self._consume([row])
        return found

    def _consume_ready(self, until: float) -> bool:
        """Where consumers are quick, claiming is half the work, so the scout does it meanwhile."""
        rows = self._claim()
        found = bool(rows)
        while rows:
            started = monotonic()
            if len(rows) >= LARGEST_BATCH / 2 and self._scout_from < started < until:
                self._ahead = self._scout.submit(self._claim)
            self._consume(rows)
            self._resize(rows, monotonic() - started)
            if self.is_finished():
                self._hand_back_ahead()
            rows, self._ahead = self._claimed_ahead(), None
        return found

    def _claim(self) -> list[Row]:
        # If a crash of the server loses this claim, the fence refuses what was done under it.
        with self.queue.transaction(synchronous_commit="off"):
            return self.ready[0].claim(self.crew.lease.worker_id, self._size)

    def _claimed_ahead(self) -> list[Row]:
        try:
            return self._ahead.result() if self._ahead else []
        except (Error, OutcomeUnknown) as error:
            self._ahead, self._scout_from = None, monotonic() + SCOUT_REST
            if isinstance(error, OutcomeUnknown):
                raise
            return []  # Perhaps the server has no connection to spare, which is no outage.

    def _hand_back_ahead(self) -> None:
        self.settle([self.queue.released(row) for row in self._claimed_ahead()])
        self._ahead = None

    def _consume(self, rows: list[Row]) -> None:
        self.idle_since = 0.0
        self._lost_connection_in_batch = True
        self.batch = Batch(self.crew, self.queue, self.without_paused(rows))
        try:
            outcomes = self.batch.run()
        finally:
            self.batch = None
        self._lost_connection_in_batch = False
        self.settle(outcomes)
        self.worked_at = monotonic()

    def _resize(self, rows: list[Row], seconds: float) -> None:
        """Aim for batches that are quick enough to keep the other workspaces waiting little."""
        by_time = len(rows) * BATCH_SECONDS / seconds
        by_bytes = len(rows) * BATCH_BYTES / sum([len(row.payload) for row in rows])
        if len(rows) < self._size and seconds < BATCH_SECONDS:
            by_time = max(by_time, self._size)  # A small batch is mostly overhead.
        self._size = max(1, int(min(by_time, by_bytes, len(rows) * 4 + FIRST_BATCH, LARGEST_BATCH)))

    def recover(self) -> None:
        """A consumer may itself be what breaks the connection, so its batch become suspects.

        A suspect that was running alone is blamed only if the server answers again at once.
        """
        self.waiting_suspect = None
        self.crew.floor.give_back(self)
        self._hand_back_ahead()
        crashed = self._lost_connection_in_batch
        with self.queue.transaction(statement_timeout="0"):
            outcomes = self.queue.recover(
                [self.crew.lease.worker_id],
                crashed=crashed,
                blame=crashed and self.errors_in_a_row == 1,
            )
        self._lost_connection_in_batch = False
        self.crew.journal.settled(self.queue, outcomes)
        self.expect_suspects()

    def close(self) -> None:
        self._scout.close()

    def stuck(self) -> list[Outcome]:
        call = self._current_call()
        if call is None or monotonic() - call.started_at <= call.consumer.timeout + PATIENCE:
            return []
        consumer, items = call.consumer, call.items
        if len(items) > 1:
            return [self.queue.released(item.row, crashed=True) for item in items]
        row, failure = items[0].row, timeout_failure(consumer.timeout, self, consumer.name)
        return [failed(row, [failure], self.queue.retries_for(row.name))]

    def keep_alive(self) -> None:
        """A frozen worker stops doing this, and PostgreSQL then drops its transaction."""
        if (batch := self.batch) and batch.consuming.call:
            self._consuming_at = monotonic()
            keep_transaction_alive(batch.consuming.connection)

    def is_stalled(self) -> bool:
        return super().is_stalled() and monotonic() - self._consuming_at > STALL

    def is_worth_waiting_for(self) -> bool:
        return self.is_alive() and not self.stuck()

    def _current_call(self) -> Call | None:
        batch = self.batch
        return batch.consuming.call if batch else None
