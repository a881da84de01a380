"""Django connections for the threads that run consumers and jobs.

Each holds a real connection only for a transaction or an open cursor, so a job that waits on the
network holds none. Once a call has created session state, or asked for psycopg's own connection,
it keeps that connection until it ends.
"""

import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from random import uniform
from time import monotonic
from types import FrameType
from typing import Any
from weakref import WeakSet

from django.db import connections
from django.db.backends.base.base import BaseDatabaseWrapper
from django.utils.connection import ConnectionProxy

from outbox._queue.running import Stopwatch
from outbox._worker.connections.async_code import own_thread_for_async_code
from outbox._worker.connections.own import close
from outbox._worker.connections.pool import Pool
from outbox._worker.connections.watcher import make_connection, watcher_of
from outbox._worker.timeouts import Interrupter, abort
from tenancy._database.internals import Raw, forget_connection, open_blocks

LONGEST_WAIT = 300.0
FRAMEWORK = ("django.", "tenancy.", "outbox.")


class Loan:
    """One thread's connections, to every PostgreSQL database."""

    def __init__(self, pools: dict[str, Pool]) -> None:
        self.workspace = ""
        self.stopwatch = Stopwatch()
        self.borrowers: list[Borrower] = []
        for alias, pool in pools.items():
            borrower = make_connection(alias, Borrower)
            borrower.loan, borrower.lender = self, pool
            borrower.inc_thread_sharing()  # It passes from thread to thread, one at a time.
            self.borrowers.append(borrower)

    def end_call(self) -> bool:
        """Take back what the call has kept, and return whether it left a transaction open."""
        was_in_transaction = False
        for borrower in self.borrowers:
            if borrower.raw is not None or open_blocks(borrower):
                was_in_transaction |= borrower.in_atomic_block or not borrower.autocommit
                borrower.reset()
        return was_in_transaction

    def revoke(self) -> None:
        """From another thread: end the call's transactions, and let others have its turns."""
        for borrower in self.borrowers:
            borrower.is_revoked = True
            abort(borrower.raw)
            borrower.give_up_turn()


class Lender:
    def __init__(self, size: int) -> None:
        aliases = [alias for alias in connections if connections[alias].vendor == "postgresql"]
        self._pools = {alias: Pool(alias, size) for alias in aliases}
        self._has_others = len(aliases) < len(connections.settings)
        self._spare: list[Loan] = []  # Django's connection objects are slow to make.

    @contextmanager
    def lend(self, workspace: str) -> Iterator[Loan]:
        """Give the calling thread its connections, for the calls of one workspace."""
        lend = partial(self._lend_to_this_thread, workspace)
        with lend() as loan, own_thread_for_async_code(loan, lend):
            yield loan

    def close(self) -> None:
        for pool in self._pools.values():
            pool.close()

    @contextmanager
    def _lend_to_this_thread(self, workspace: str) -> Iterator[Loan]:
        try:
            loan = self._spare.pop()
        except IndexError:
            loan = Loan(self._pools)
        loan.workspace = workspace
        for borrower in loan.borrowers:
            connections[borrower.alias] = borrower
        try:
            yield loan
        finally:
            loan.end_call()
            if self._has_others:
                connections.close_all()
            if not any(borrower.is_revoked for borrower in loan.borrowers):
                for borrower in loan.borrowers:
                    borrower.queries_log.clear()
                self._spare.append(loan)


class Borrower(BaseDatabaseWrapper):
    loan: Loan
    lender: Pool

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self.is_revoked = False
        self._pid = os.getpid()
        self._turns: list[str] = []  # At most one. A list, since two threads may race to pop it.
        self._cursors: WeakSet[Any] = WeakSet()
        self._is_kept = False
        self._is_connecting = False

    @property
    def connection(self) -> Any:
        """Application code that takes psycopg's connection could go on using it at any time."""
        is_shown = self.raw is None or not self._is_kept
        if is_shown and not _module_of(sys._getframe(1)).startswith(FRAMEWORK):
            self._show_raw()
        return self.raw

    @connection.setter
    def connection(self, raw: Raw | None) -> None:
        self.raw = raw

    @property
    def has_session_state(self) -> bool:
        watcher = watcher_of(self.raw) if self.raw is not None else None
        return bool(watcher and watcher.has_session_state)

    def connect(self) -> None:
        self._is_connecting = True
        try:
            super().connect()
        finally:
            self._is_connecting = False
        if watcher := watcher_of(self.connection):
            watcher.has_session_state = False  # What `connection_created` sets is set every time.
            watcher.while_waiting = Interrupter(self.loan, self.lender.inquirer)

    def get_new_connection(self, conn_params: Any) -> Any:
        if os.getpid() != self._pid:
            return super().get_new_connection(conn_params)  # The pool stayed in the parent.
        with self.loan.stopwatch:
            self._take_turn()
            try:
                return self.lender.take()
            except BaseException:
                self.give_up_turn()
                raise

    def set_autocommit(self, autocommit: bool, *args: Any, **kwargs: Any) -> None:
        super().set_autocommit(autocommit, *args, **kwargs)
        self._give_back_if_unused()

    def give_up_turn(self) -> None:
        for workspace in self._turns[:]:
            try:
                self._turns.remove(workspace)
            except ValueError:
                return
            self.lender.turns.give_back(workspace)

    def reset(self) -> None:
        close(self)
        forget_connection(self)

    def _take_turn(self) -> None:
        turns, workspace = self.lender.turns, self.loan.workspace
        if not turns.take_if_free(workspace):
            # Calls that hold one database and want another could wait on each other for ever.
            holds_another = any(each.raw is not None for each in self.loan.borrowers)
            turns.wait(workspace, uniform(0.5, 2) if holds_another else LONGEST_WAIT)
        self._turns.append(workspace)

    def _show_raw(self) -> None:
        if not self._is_connecting:
            if self.raw is None and not self.in_atomic_block:
                self.ensure_connection()
            self._is_kept = self.raw is not None

    def _close(self) -> None:
        assert self.raw is not None
        if os.getpid() != self._pid:
            self.raw.close()
            return
        self.loan.stopwatch.used_database_at = monotonic()
        # In a block, Django goes on using this object. Kept, the application may.
        is_shared = self.in_atomic_block or self._is_kept or self.is_revoked
        self._is_kept = False
        try:
            self.lender.give_back(self.raw, reusable=not (is_shared or self._has_open_cursor()))
        finally:
            self._cursors.clear()
            self.give_up_turn()

    def _prepare_cursor(self, cursor: Any) -> Any:
        wrapped = super()._prepare_cursor(cursor)  # type: ignore[misc]
        if self.autocommit:
            close_cursor = type(wrapped).close

            def close_and_give_back() -> None:
                close_cursor(wrapped)
                self._give_back_if_unused()

            self._cursors.add(cursor)
            wrapped.close = close_and_give_back
        return wrapped

    def _has_open_cursor(self) -> bool:
        return not all(cursor.closed for cursor in self._cursors)

    def _give_back_if_unused(self) -> None:
        if not self.autocommit or self._is_connecting or self.raw is None:
            return
        is_needed = self._is_kept or self.has_session_state or self._has_open_cursor()
        if os.getpid() == self._pid and not (is_needed and not self.raw.closed):
            self.close()


def _module_of(caller: FrameType) -> str:
    """`django.db.connection` is a proxy, which asks on its own caller's behalf."""
    name: str = caller.f_globals.get("__name__", "")
    if name == ConnectionProxy.__module__ and caller.f_back:
        return _module_of(caller.f_back)
    return name
