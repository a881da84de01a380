"""Pruning and the hosts' chores, in a thread of their own so that a slow one delays nothing."""

from functools import partial
from time import monotonic

from outbox import conf, registry, tallies
from outbox.housekeeping import BATCH, Chore
from outbox.worker.crew import Crew
from outbox.worker.failures import is_conflict, is_outage
from outbox.worker.journal import logger
from outbox.worker.loop import BREATHER, Loop
from outbox.worker.queue import Queue, event_queue, job_queue

EVERY = 60.0


class ChoreLoop(Loop):
    def __init__(self, crew: Crew) -> None:
        super().__init__(crew, "chores")
        self._chores: dict[str, Chore] = {
            "prune events": partial(prune, event_queue(crew.database)),
            "prune jobs": partial(prune, job_queue(crew.database)),
            "prune tallies": partial(tallies.prune, crew.database),
            **registry.chores,
        }
        self._due_at = dict.fromkeys(self._chores, 0.0)

    def step(self) -> float:
        return (
            BREATHER
            if self.do_chores()
            else max(BREATHER, min(self._due_at.values()) - monotonic())
        )

    def do_chores(self) -> bool:
        """Do a batch of each chore that is due, and return whether any has more."""
        for name, chore in self._chores.items():
            if monotonic() >= self._due_at[name] and not _do(name, chore):
                self._due_at[name] = monotonic() + EVERY
        return monotonic() >= min(self._due_at.values())


def _do(name: str, chore: Chore) -> bool:
    try:
        return chore()
    except Exception as error:
        if is_outage(error) or is_conflict(error):
            raise
        logger.exception("The chore %r failed", name)
        return False


def prune(queue: Queue) -> bool:
    with queue.transaction():
        params = {"retention": conf.retention_seconds(), "limit": BATCH}
        return queue.execute("prune", params) == BATCH
