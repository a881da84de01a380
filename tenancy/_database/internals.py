"""Every use that tenancy makes of Django's and psycopg's private parts.

`tests/tenancy/test_internals.py` fails when one of them changes.
"""

from collections.abc import Callable
from typing import Any

import psycopg
from django.db.backends.base.base import BaseDatabaseWrapper
from django.db.backends.postgresql.base import CursorDebugWrapper, DatabaseWrapper
from django.db.backends.utils import CursorWrapper
from django.db.transaction import Atomic
from psycopg.errors import error_from_result
from psycopg.generators import execute
from psycopg.pq import ExecStatus
from psycopg.pq.abc import PGresult

__all__ = ["Atomic"]

Raw = psycopg.Connection[Any]

# Ends the newest block of the calling thread's connection, whichever block it is given.
exit_newest_block: Callable[..., None] = Atomic.__exit__


def open_blocks(connection: BaseDatabaseWrapper) -> list[Atomic]:
    """Return Django's own list of the open atomic blocks, outermost first."""
    return connection.atomic_blocks


def is_from_test_case(block: Atomic) -> bool:
    return block._from_testcase  # type: ignore[attr-defined, no-any-return]


def mark_as_from_test_case(block: Atomic) -> None:
    block._from_testcase = True  # type: ignore[attr-defined]


def commit_hooks(connection: BaseDatabaseWrapper) -> list[Any]:
    """Return Django's own list of (savepoints, function, robust)."""
    return connection.run_on_commit


def replace_atomic_exit(replacement: Callable[..., None]) -> None:
    Atomic.__exit__ = replacement  # type: ignore[method-assign]


def watch_set_rollback(observe: Callable[[BaseDatabaseWrapper, bool], None]) -> None:
    original = BaseDatabaseWrapper.set_rollback

    def set_rollback(self: BaseDatabaseWrapper, rollback: bool) -> None:
        original(self, rollback)
        observe(self, rollback)

    BaseDatabaseWrapper.set_rollback = set_rollback  # type: ignore[method-assign]


def watch_unwrapped_statements(admit: Callable[[Any, BaseDatabaseWrapper], object]) -> None:
    """Django hands `cursor.copy()` and `cursor.stream()` to psycopg, past its execute wrappers."""

    def watch(wrapper: type, name: str) -> None:
        own = vars(wrapper).get(name)

        def method(self: CursorWrapper, statement: Any, *args: Any, **kwargs: Any) -> Any:
            admit(statement, self.db)
            if own:
                return own(self, statement, *args, **kwargs)
            return getattr(self.cursor, name)(statement, *args, **kwargs)

        setattr(wrapper, name, method)

    for wrapper in (CursorWrapper, CursorDebugWrapper):
        for name in ("copy", "stream"):
            watch(wrapper, name)


def close_only_cursors_that_exist() -> None:
    """A half-read `iterator()` may be dropped in a later transaction, which CLOSE would abort."""

    def close(self: CursorWrapper) -> None:
        if isinstance(self.cursor, psycopg.ServerCursor):
            self.cursor._described = False  # So psycopg looks for it first.
        self.cursor.close()

    CursorWrapper.close = close  # type: ignore[attr-defined]


def forget_connection(connection: BaseDatabaseWrapper) -> None:
    """Leave Django's connection as if it had never connected, and send nothing."""
    connection.connection = None
    connection.in_atomic_block = connection.needs_rollback = False
    connection.closed_in_transaction = False
    connection.atomic_blocks, connection.savepoint_ids, connection.run_on_commit = [], [], []


def forget_pools() -> None:
    DatabaseWrapper._connection_pools.clear()  # type: ignore[attr-defined]


def forbid_commit(raw: Raw) -> None:
    """Have psycopg refuse `commit()` and `rollback()`, as it does inside its own blocks."""
    raw._num_transactions += 1


def allow_commit(raw: Raw) -> None:
    raw._num_transactions -= 1


def begin_statement(raw: Raw) -> bytes:
    """Return BEGIN, with the connection's isolation level."""
    return raw._get_tx_start_command()


def send(raw: Raw, script: bytes) -> list[PGresult]:
    """Run statements in one round trip. Unlike a cursor, it sends no BEGIN of its own."""
    with raw.lock:
        raw._check_connection_ok()
        raw.pgconn.send_query(script)
        results: list[PGresult] = raw.wait(execute(raw.pgconn))
    for result in results:
        if result.status == ExecStatus.FATAL_ERROR:
            raise error_from_result(result)
    return results
