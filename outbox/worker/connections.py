"""The worker's database connections: one for each of its own threads, and a few for all jobs."""

import sys
from contextlib import suppress
from random import uniform
from threading import Semaphore
from time import monotonic
from typing import Any
from weakref import WeakSet

import psycopg
from django.db import Error, connections
from django.db.backends.base.base import BaseDatabaseWrapper
from django.db.utils import load_backend
from psycopg.pq import TransactionStatus

from outbox.running import off_the_clock

JOB_CONNECTIONS = 4
TRUSTED_WHILE_IDLE_FOR = 1.0

# Without these, a server that vanishes leaves a statement waiting for hours.
NOTICE_DEAD_SERVERS: dict[str, Any] = {
    "connect_timeout": 5,
    "keepalives_idle": 5,
    "keepalives_interval": 2,
    "keepalives_count": 3,
    "tcp_user_timeout": 10_000,
}


def own_connection(alias: str, mixin: type[BaseDatabaseWrapper] | None = None) -> None:
    """Give the calling thread a fresh connection object, outside any pool of the host's."""
    standard = connections.create_connection(alias)
    options = NOTICE_DEAD_SERVERS | standard.settings_dict["OPTIONS"]
    options.pop("pool", None)
    if mixin is None:
        options.pop("isolation_level", None)  # Claims and lane limits rely on READ COMMITTED.
    config = standard.settings_dict | {"OPTIONS": options, "CONN_HEALTH_CHECKS": False}
    backend = load_backend(str(config["ENGINE"])).DatabaseWrapper
    connections[alias] = type("DatabaseWrapper", (mixin or Preparing, backend), {})(config, alias)


def is_pooled(raw: psycopg.Connection[Any]) -> bool:
    """A pooler greets its clients with a process id of its own making."""
    return raw.execute("SELECT pg_backend_pid()").fetchone() != (raw.info.backend_pid,)


class Preparing(BaseDatabaseWrapper):
    """Keeps the plans of the queue's own statements, unless a pooler would mix them up."""

    def init_connection_state(self) -> None:
        super().init_connection_state()
        self.connection.prepare_threshold = None if is_pooled(self.connection) else sys.maxsize


def discard_connections() -> None:
    """Close the calling thread's connections, whatever state they were left in."""
    for connection in connections.all(initialized_only=True):
        with suppress(Error):
            connection.close()
        del connections[connection.alias]


def keep_transaction_alive(connection: BaseDatabaseWrapper) -> None:
    """From another thread, reset the idle timeout of a transaction whose consumer is just slow."""
    raw = connection.connection
    if raw is not None and raw.lock.acquire(blocking=False):
        try:
            if raw.pgconn.transaction_status == TransactionStatus.INTRANS:
                raw.pgconn.exec_(b"SELECT")
        finally:
            raw.lock.release()


class Pool:
    """Connections that job threads borrow for one transaction or one statement at a time."""

    def __init__(self, alias: str) -> None:
        self.alias = alias
        self.slots = Semaphore(JOB_CONNECTIONS)
        self.idle: list[tuple[psycopg.Connection[Any], float]] = []
        self.mixin = type("Borrower", (Borrower,), {"lender": self})

    def take_idle(self) -> psycopg.Connection[Any] | None:
        with suppress(IndexError):
            while True:
                raw, since = self.idle.pop()
                try:
                    if monotonic() - since > TRUSTED_WHILE_IDLE_FOR:
                        raw.execute("SELECT")
                    return raw
                except psycopg.Error:
                    raw.close()
        return None

    def give_back(self, raw: psycopg.Connection[Any]) -> None:
        if raw.pgconn.transaction_status == TransactionStatus.IDLE and raw.autocommit:
            self.idle.append((raw, monotonic()))
        else:
            raw.close()
        self.slots.release()

    def close(self) -> None:
        while self.idle:
            self.idle.pop()[0].close()


class Borrower(BaseDatabaseWrapper):
    """A Django connection that holds a real one only during a transaction or an open cursor."""

    lender: Pool

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self._cursors: WeakSet[Any] = WeakSet()
        self._connecting = False

    def connect(self) -> None:
        self._connecting = True
        try:
            super().connect()
        finally:
            self._connecting = False

    def get_new_connection(self, conn_params: Any) -> Any:
        with off_the_clock():
            # Jobs that hold one database and want another could wait on each other for ever.
            others = connections.all(initialized_only=True)
            holds_another = any(each.connection is not None for each in others)
            if not self.lender.slots.acquire(timeout=uniform(0.5, 2) if holds_another else None):
                raise psycopg.OperationalError(f"Other jobs hold every connection to {self.alias}.")
            try:
                return self.lender.take_idle() or super().get_new_connection(conn_params)
            except BaseException:
                self.lender.slots.release()
                raise

    def _close(self) -> None:
        if self.in_atomic_block:  # Django keeps using this object until the block ends.
            self.connection.close()
        self.lender.give_back(self.connection)

    def _prepare_cursor(self, cursor: Any) -> Any:
        def close() -> None:
            cursor.close()
            self._return_if_unused()

        self._cursors.add(cursor)
        wrapped = super()._prepare_cursor(cursor)  # type: ignore[misc]
        wrapped.close = close
        return wrapped

    def set_autocommit(self, autocommit: bool, *args: Any, **kwargs: Any) -> None:
        super().set_autocommit(autocommit, *args, **kwargs)
        self._return_if_unused()

    def _return_if_unused(self) -> None:
        if self.autocommit and not self._connecting and all(c.closed for c in self._cursors):
            self.close()
