"""Pruning, and the hosts' chores. They have a short-lived process, so a bad one harms nothing."""

from collections.abc import Callable
from functools import partial
from time import sleep

from outbox._queue import conf, counters, registry
from outbox._queue.deduplication import expire_keys
from outbox._queue.failures import is_conflict, is_outage
from outbox._queue.tables import Queue, queues_of
from outbox._worker.reporter import logger
from outbox.housekeeping import BATCH, Chore

BREATHER = 0.02


def do_chores(database: str, should_stop: Callable[[], bool]) -> None:
    """Do a batch of each in turn, until none has more."""
    chores: dict[str, Chore] = {
        **{f"prune {queue.noun}s": partial(prune, queue) for queue in queues_of(database)},
        **{f"expire {q.noun}s' keys": partial(expire_keys, q, BATCH) for q in queues_of(database)},
        "prune counters": partial(counters.prune, database),
        **registry.chores,
    }
    while not should_stop():
        chores = {name: chore for name, chore in chores.items() if _has_more(name, chore)}
        if not chores:
            return
        sleep(BREATHER)


def prune(queue: Queue) -> bool:
    with queue.transaction():
        params = {"retention": conf.retention_seconds(), "limit": BATCH}
        return queue.execute("prune", params) == BATCH


def _has_more(name: str, chore: Chore) -> bool:
    try:
        return chore()
    except Exception as error:
        if not (is_outage(error) or is_conflict(error)):
            logger.exception("The chore %r failed", name)
        return False
