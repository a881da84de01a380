"""Tell workers that there is work. Only a hint: they poll as well."""

import logging
from functools import partial
from time import monotonic

from django.db import Error, connections
from django.db.backends.base.base import BaseDatabaseWrapper

from outbox._queue import conf

logger = logging.getLogger(__name__)

CHANNEL = "outbox"

# A process sends at most one wake-up in this many seconds. A woken worker keeps looking for
# longer than that, and so finds the rows whose wake-up was skipped.
GAP = 0.015

_sent_at: dict[tuple[str, str], float] = {}


def send_after_commit(queue: str, connection: BaseDatabaseWrapper) -> None:
    """NOTIFY inside a transaction would hold a lock that serializes every commit on the server."""
    connection.on_commit(partial(_send, queue, connection.alias))


def is_wakeup(hook: object) -> bool:
    return isinstance(hook, partial) and hook.func is _send


def _send(queue: str, using: str) -> None:
    now = monotonic()
    if now - _sent_at.get((using, queue), -GAP) < GAP or not conf.wakeups_enabled():
        return
    _sent_at[using, queue] = now
    try:
        notify(queue, using)
    except Error as error:
        logger.warning("Could not wake the workers, which will poll instead: %s", error)


def notify(message: str, using: str) -> None:
    with connections[using].cursor() as cursor:
        cursor.execute("SELECT pg_notify(%s, %s)", [CHANNEL, message])
