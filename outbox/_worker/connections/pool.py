"""One database's pool of connections for consumers or jobs, shared fairly between workspaces."""

import select
from collections import Counter, deque
from threading import Lock
from time import monotonic
from typing import Any

from psycopg.pq import TransactionStatus
from psycopg_pool import ConnectionPool, PoolTimeout

from outbox._queue.failures import CannotConnect, WaitedTooLong
from outbox._worker.connections.own import Inquirer
from outbox._worker.connections.watcher import Watcher, make_connection, watcher_of
from tenancy._database.internals import Raw

CLOSE_IDLE_AFTER = 3.0  # One connection in each such time.
CONNECT_WITHIN = 15.0


class Pool:
    def __init__(self, alias: str, size: int) -> None:
        self.turns = Turns(size)
        self.inquirer = Inquirer(alias)
        self._alias = alias
        self._failure: tuple[float, BaseException] | None = None
        self._pool: ConnectionPool[Any] = ConnectionPool(
            connection_class=type("Opener", (), {"connect": self._connect}),
            min_size=0,
            max_size=size,
            max_idle=CLOSE_IDLE_AFTER,
            reconnect_timeout=0,
            num_workers=2,
            open=False,
        )

    def take(self) -> Raw:
        """Call it with a turn in hand. If no connection can be made, raises the real error."""
        self._pool.open()
        asked_at = monotonic()
        while monotonic() - asked_at < CONNECT_WITHIN:
            try:
                raw: Raw = self._pool.getconn(timeout=0.2)
            except PoolTimeout:
                if self._failure and self._failure[0] > asked_at:
                    raise CannotConnect(str(self._failure[1])) from None
                continue
            if not _has_been_told_something(raw):
                return raw
            self.give_back(raw, reusable=False)
        raise CannotConnect(f"Database {self._alias!r} gave no connection in time.")

    def give_back(self, raw: Raw, *, reusable: bool) -> None:
        """Closing a connection is the one reset that is sure to forget all of its session."""
        watcher = watcher_of(raw)
        is_idle = raw.pgconn.transaction_status == TransactionStatus.IDLE
        if not (reusable and is_idle and watcher and not watcher.has_session_state):
            raw.close()
        self._pool.putconn(raw)

    def close(self) -> None:
        self._pool.close(timeout=1)

    def _connect(self, *unused: Any, **options: Any) -> Raw:
        """Through the host's backend, which may have its own way to log in."""
        backend = make_connection(self._alias)
        try:
            raw: Raw = backend.get_new_connection(backend.get_connection_params())
        except Exception as error:
            self._failure = monotonic(), error
            raise
        Watcher(raw)
        return raw


class Turns:
    """Decides whose turn it is to hold a connection.

    The workspace that holds the fewest goes first, and none may take the last ones from the others.
    So a workspace with slow queries gets less of the pool, for longer.
    """

    def __init__(self, size: int) -> None:
        self._free = size
        self._lock = Lock()
        self._held: Counter[str] = Counter()
        self._waiting: dict[str, deque[Any]] = {}

    def take_if_free(self, workspace: str) -> bool:
        with self._lock:
            if workspace in self._waiting or not self._may_take(workspace):
                return False
            self._grant(workspace)
            return True

    def wait(self, workspace: str, timeout: float) -> None:
        turn = Lock()
        turn.acquire()
        with self._lock:
            self._waiting.setdefault(workspace, deque()).append(turn)
            self._grant_waiting()
        if turn.acquire(timeout=timeout):
            return
        with self._lock:
            if turn.locked():
                self._waiting[workspace].remove(turn)
                if not self._waiting[workspace]:
                    del self._waiting[workspace]
                raise WaitedTooLong("Other calls held every database connection.")

    def give_back(self, workspace: str) -> None:
        with self._lock:
            self._free += 1
            self._held[workspace] -= 1
            if not self._held[workspace]:
                del self._held[workspace]
            self._grant_waiting()

    def _may_take(self, workspace: str) -> bool:
        held = self._held[workspace]
        return self._free > (max(1, held // 4) if held else 0)

    def _grant(self, workspace: str) -> None:
        self._free -= 1
        self._held[workspace] += 1

    def _grant_waiting(self) -> None:
        while self._waiting:
            holding_none = next((each for each in self._waiting if each not in self._held), None)
            workspace = holding_none or min(self._waiting, key=self._held.__getitem__)
            if not self._may_take(workspace):
                return
            turns = self._waiting.pop(workspace)
            self._grant(workspace)
            turns.popleft().release()
            if turns:
                self._waiting[workspace] = turns  # At the back.


def _has_been_told_something(raw: Raw) -> bool:
    """All that a server says to an idle connection is that it is closing it."""
    socket = select.poll()
    socket.register(raw, select.POLLIN)
    return bool(socket.poll(0))
