"""The connections on which the worker runs its own statements."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from enum import Enum, auto
from math import inf
from threading import Lock
from time import monotonic
from typing import Any

from django.db import Error, connections
from django.db.backends.base.base import BaseDatabaseWrapper

from outbox._queue import sql
from outbox._worker.connections.watcher import Watcher, WhileWaiting, make_connection
from tenancy._database.internals import Raw
from tenancy._database.sockets import cut_off
from tenancy.transaction import use_database

SUSPECT_STALL_AFTER = 10.0
ANSWER_WITHIN = 3.0


class Backend(Enum):
    """What the server is doing about a statement that has not been answered."""

    WORKING = auto()
    BLOCKED = auto()  # By a lock, or by a replica.
    UNAWARE = auto()  # It is not running there, or the server cannot be asked.


class OwnConnection(BaseDatabaseWrapper):
    while_waiting: WhileWaiting

    def get_new_connection(self, conn_params: Any) -> Any:
        raw = super().get_new_connection(conn_params)
        Watcher(raw).while_waiting = self.while_waiting
        return raw

    def init_connection_state(self) -> None:
        """Keep the plans of the queue's statements, unless a pooler would mix them up."""
        super().init_connection_state()
        self.connection.prepare_threshold = None if is_pooled(self.connection) else sys.maxsize


@contextmanager
def own_connection(alias: str, while_waiting: WhileWaiting | None = None) -> Iterator[None]:
    """Give the calling thread a connection of its own, which is cut off if it stalls."""
    usual, own = connections[alias], make_connection(alias, OwnConnection, for_queue=True)
    own.while_waiting = while_waiting or _StallDetector(alias)
    connections[alias] = own
    try:
        with use_database(alias):
            yield
    finally:
        close(own)
        connections[alias] = usual


def close(connection: BaseDatabaseWrapper) -> None:
    with suppress(Error):
        connection.close()


def is_pooled(raw: Raw) -> bool:
    """A pooler greets its clients with a process id of its own making."""
    return raw.execute("SELECT pg_backend_pid()").fetchone() != (raw.info.backend_pid,)


def give_up_after(seconds: float) -> WhileWaiting:
    def while_waiting(raw: Raw, waited: float) -> None:
        if waited > seconds:
            cut_off(raw)

    return while_waiting


class Inquirer:
    """Asks the server about a statement, over one more connection that is open only for that."""

    def __init__(self, alias: str) -> None:
        self._alias = alias
        self._lock = Lock()
        self._failed_at = -inf

    def about(self, raw: Raw, waited: float) -> Backend:
        with self._lock:
            if monotonic() - self._failed_at < ANSWER_WITHIN:
                return Backend.UNAWARE
            connection = make_connection(self._alias, OwnConnection, for_queue=True)
            connection.while_waiting = give_up_after(ANSWER_WITHIN)
            try:
                with connection.cursor() as cursor:
                    params = {"pid": raw.info.backend_pid, "waited": waited}
                    cursor.execute(sql.query("backend_state"), params)
                    found = [is_blocked for (is_blocked,) in cursor.fetchall()]
            except Error:
                self._failed_at, found = monotonic(), []
            finally:
                close(connection)
        if not found:
            return Backend.UNAWARE
        return Backend.BLOCKED if any(found) else Backend.WORKING


class _StallDetector:
    """A rescue may rightly take long, so time alone is no proof that a connection has stalled."""

    def __init__(self, alias: str) -> None:
        self._inquirer = Inquirer(alias)
        self._asked_at = -inf

    def __call__(self, raw: Raw, waited: float) -> None:
        if min(waited, monotonic() - self._asked_at) > SUSPECT_STALL_AFTER:
            if self._inquirer.about(raw, waited) != Backend.WORKING:
                cut_off(raw)
            self._asked_at = monotonic()
