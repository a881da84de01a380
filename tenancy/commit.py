"""A transaction that tells the truth about how it ended."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager

from django.db import Error, connections, transaction
from django.db.backends.base.base import BaseDatabaseWrapper
from psycopg.pq import TransactionStatus

from tenancy.errors import OutcomeUnknown, TransactionAborted

# The server said no: a constraint, a serialization failure, a deadlock, or a deferred trigger's
# own error. After anything else, such as a shutdown or a timeout, it may have committed.
REFUSALS = ("23", "40001", "40P01", "P0", "22", "42")


@contextmanager
def checked_atomic(using: str, *, on_commit: Callable[[], None] | None = None) -> Iterator[None]:
    """Like `transaction.atomic()`, but a normal exit always means what it seems to.

    Raises TransactionAborted if a swallowed error would turn COMMIT into a silent rollback, and
    OutcomeUnknown if COMMIT fails for any reason but a refusal. If this block is the one that
    commits, `on_commit` runs before every other hook.
    """
    connection = connections[using]
    outermost = not connection.in_atomic_block
    committing = False

    def committed() -> None:
        nonlocal committing
        committing = False  # From here on, an error belongs to a hook.
        if on_commit:
            on_commit()

    try:
        with transaction.atomic(using):
            if outermost:
                connection.on_commit(committed)
            depth = len(connection.atomic_blocks)
            try:
                yield
            finally:
                left_open = _roll_back_to(depth, connection)
            if left_open:
                raise TransactionAborted("An inner atomic() was never exited. Nothing was saved.")
            if is_doomed(connection):
                raise TransactionAborted(
                    "Nothing was saved: a database error was caught inside this transaction, or "
                    "it was marked for rollback. To carry on after an error, wrap the statement "
                    "that may fail in its own transaction.atomic()."
                )
            committing = outermost
    except Error as error:
        if committing and not sqlstate(error).startswith(REFUSALS):
            raise OutcomeUnknown(
                "COMMIT failed without a refusal from the database, so the change may have been "
                "saved. Find out before you repeat it."
            ) from error
        raise


def sqlstate(error: BaseException) -> str:
    """Return the server's code for one of Django's database errors, or "" if it sent none."""
    return getattr(error.__cause__, "sqlstate", None) or ""


def in_transaction(connection: BaseDatabaseWrapper) -> bool:
    """Whether the application, rather than only Django's TestCase, has a transaction open."""
    return any(not getattr(block, "_from_testcase", False) for block in connection.atomic_blocks)


def is_doomed(connection: BaseDatabaseWrapper) -> bool:
    """Whether the open transaction can only end in a rollback."""
    if connection.needs_rollback:
        return True
    return bool(connection.connection.pgconn.transaction_status > TransactionStatus.INTRANS)


def _roll_back_to(depth: int, connection: BaseDatabaseWrapper) -> bool:
    """Close blocks that were entered and abandoned, whose exit would be mistaken for ours."""
    abandoned = connection.atomic_blocks[depth:]
    for block in reversed(abandoned):
        block.__exit__(TransactionAborted, None, None)
    return bool(abandoned)
