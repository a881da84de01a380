"""Once a second: read the pauses, recover dead workers' rows, and make parked rows ready."""

from collections.abc import Sequence
from functools import partial

from django.db.transaction import on_commit

from outbox.housekeeping import BATCH
from outbox.models import State
from outbox.worker.claiming_loop import ClaimingLoop
from outbox.worker.crew import Crew
from outbox.worker.journal import logger
from outbox.worker.loop import BREATHER, POLL, Loop
from outbox.worker.queue import Queue, event_queue, job_queue
from outbox.worker.rows import Outcome


class UpkeepLoop(Loop):
    def __init__(self, crew: Crew, loops: Sequence[ClaimingLoop]) -> None:
        super().__init__(crew, "upkeep")
        self._loops = loops
        self.queues = [event_queue(crew.database), job_queue(crew.database)]

    def step(self) -> float:
        return BREATHER if self.make_rows_ready() else POLL

    def make_rows_ready(self) -> bool:
        """Return whether there may be more."""
        self.crew.selection.read_pauses(self.crew.database)
        with self.queues[0].transaction(statement_timeout="0"):
            if self.crew.lease.is_steady:
                self._recover_dead_workers()
            counts = {loop: self._unpark(loop.queue) for loop in self._loops}
        for loop, count in counts.items():
            if count:
                loop.awake.set()
        return any(count >= BATCH for count in counts.values())

    def _unpark(self, queue: Queue) -> int:
        count = 0
        for (need,) in queue.fetch("parked", {}):
            if not need or self.crew.selection.provides(need):
                state = State.HELD if need else State.SCHEDULED
                count += queue.execute(
                    "make_ready", {"waits_for": need, "limit": BATCH}, state=state
                )
        return count

    def _recover_dead_workers(self) -> None:
        grace = self.crew.lease.seconds / 2
        dead = [pk for (pk,) in self.queues[0].fetch("remove_dead_workers", {"grace": grace})]
        if dead:
            recovered = {q: q.recover(dead, crashed=True, blame=True) for q in self.queues}
            on_commit(partial(self._announce, dead, recovered), self.crew.database)

    def _announce(self, dead: list[int], recovered: dict[Queue, list[Outcome]]) -> None:
        for queue, outcomes in recovered.items():
            self.crew.journal.settled(queue, outcomes)
        logger.warning(
            "Worker %s stopped renewing its lease; recovered %d events and %d jobs",
            ", ".join(map(str, dead)),
            *map(len, recovered.values()),
        )
        for loop in self._loops:
            loop.expect_suspects()
