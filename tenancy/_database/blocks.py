"""An atomic block that carries a context, and tells the truth about how it ended.

The context is kept on the block, in Django's list of open blocks, and nowhere else. So it begins
and ends with its own transaction or savepoint.
"""

from collections.abc import Callable, Mapping
from contextvars import ContextVar
from functools import partial, wraps
from inspect import isasyncgenfunction, iscoroutinefunction, isgeneratorfunction
from typing import Any, TypeVar, cast

from django.db import DEFAULT_DB_ALIAS, Error, connections
from django.db.backends.base.base import BaseDatabaseWrapper
from psycopg.pq import TransactionStatus

from tenancy._database import internals
from tenancy._database.commit_hooks import Origin, run_from, wrap_hooks
from tenancy._database.context import (
    CONTEXT_SETTINGS,
    Context,
    calls_that_enter,
    calls_that_read,
    calls_that_set,
    timeouts,
)
from tenancy._database.internals import Raw, open_blocks
from tenancy._database.nesting import (
    OUT_OF_ORDER,
    Abandoned,
    ExceptionType,
    OrderedAtomic,
    remove_abandoned,
    was_asked_to_roll_back,
)
from tenancy.errors import OutcomeUnknown, TenancyError, TransactionAborted

F = TypeVar("F", bound=Callable[..., Any])
# Is given the connection and the context that is in force on it, and may refuse by raising.
ChooseContext = Callable[[BaseDatabaseWrapper, Context | None], Context]

# The server said no: a constraint, a serialization failure, a deadlock, or a deferred trigger's
# own error. After anything else, such as a shutdown or a timeout, it may have committed.
REFUSALS = ("23", "40001", "40P01", "P0", "22", "42")
LAZY_FUNCTIONS = (isgeneratorfunction, iscoroutinefunction, isasyncgenfunction)

# The blocks with a context that this thread or task has entered. Some may have ended since.
_entered: ContextVar[tuple["Block", ...]] = ContextVar("entered", default=())
fallback_database: ContextVar[str] = ContextVar("fallback_database", default=DEFAULT_DB_ALIAS)


class Block(OrderedAtomic):
    """Like `transaction.atomic()`, but a normal exit always means what it seems to.

    It raises TransactionAborted if a swallowed error would turn COMMIT into a silent rollback, and
    OutcomeUnknown if COMMIT fails for any reason but a refusal. `tuning` holds further PostgreSQL
    settings for the length of its context.
    """

    connection: BaseDatabaseWrapper

    def __init__(
        self,
        using: str | None,
        choose_context: ChooseContext | None = None,
        tuning: Mapping[str, str] | None = None,
    ) -> None:
        super().__init__(using, True, False)
        self.context: Context | None = None
        self._arguments = (using, choose_context, tuning)
        self._raw: Raw | None = None  # While it is forbidden to commit.
        self._outer_settings: dict[str, str] = {}
        self._commit_is_pending = False

    def __call__(self, function: F) -> F:
        if any(is_lazy(function) for is_lazy in LAZY_FUNCTIONS):
            raise TypeError(
                f"The body of {function!r} would run after this block had ended, in its caller's "
                "workspaces. Use `with` inside a generator, or decorate a plain function and "
                "call that with sync_to_async()."
            )

        @wraps(function)
        def in_block(*args: Any, **kwargs: Any) -> Any:
            with type(self)(*self._arguments):
                return function(*args, **kwargs)

        return cast(F, in_block)

    def __enter__(self) -> None:
        if hasattr(self, "connection"):
            raise RuntimeError("This block has been entered before. Make a new one each time.")
        using, choose_context, tuning = self._arguments
        self.using = using or current_database()
        self.connection = connection = connections[self.using]
        remove_abandoned(connection)
        outer = context_of(connection)
        context = choose_context(connection, outer) if choose_context else None
        is_outermost = not connection.in_atomic_block and connection.get_autocommit()

        super().__enter__()
        try:
            if is_outermost:
                self._commit_is_pending = True
                connection.on_commit(self._note_commit)
            self._first_hook = len(internals.commit_hooks(connection))
            if context:
                settings = ({} if outer else timeouts()) | dict(tuning or {})
                self._put_in_force(context, settings, is_outermost)
        except BaseException as error:
            self.__exit__(type(error), error, None)
            raise

    def tuned(self, tuning: Mapping[str, str]) -> "Block":
        """Return a block like this one, with these PostgreSQL settings."""
        using, choose_context, _ = self._arguments
        return Block(using, choose_context, tuning)

    @property
    def is_open(self) -> bool:
        return self in open_blocks(self.connection)

    def commit_after(self, statement: str, *, begin_again: bool) -> None:
        """Run a statement, commit, and perhaps begin again in the same context, in one round trip.

        The block must be the outermost and the newest, and have no commit hooks waiting. If it
        does not begin again, all that is left to do is to leave it with an exception.
        """
        assert self._raw
        assert open_blocks(self.connection) == [self]
        self._require_intact()
        script = f"{statement}; COMMIT"
        if begin_again:
            begin = internals.begin_statement(self._raw).decode()
            script += f"; {begin}; SELECT {', '.join(self._calls)}"
        with self.connection.wrap_database_errors:
            internals.send(self._raw, script.encode())

    @property
    def has_hooks(self) -> bool:
        return len(internals.commit_hooks(self.connection)) > self._first_hook

    def end(self, kind: ExceptionType) -> None:
        try:
            if kind is None and not was_asked_to_roll_back(self.connection):
                self._prepare_to_commit()
        except BaseException as error:
            self.end(type(error))
            raise
        self.let_go()
        is_committing = kind is None and not self.connection.needs_rollback
        try:
            super().end(kind)
        except Error as error:
            if is_committing and self._commit_is_pending and not is_refusal(error):
                raise OutcomeUnknown(
                    "COMMIT failed without a refusal from the database, so the change may have "
                    "been saved. Find out before you repeat it."
                ) from error
            raise

    def let_go(self) -> None:
        if self._raw:
            internals.allow_commit(self._raw)
            self._raw = None

    def _put_in_force(self, context: Context, settings: dict[str, str], is_outermost: bool) -> None:
        # Releasing a savepoint keeps its settings, so a nested block has to put them back.
        names = [] if is_outermost else [*CONTEXT_SETTINGS, *settings]
        self._calls = [calls_that_enter(context), *calls_that_set(settings)]
        values = select(self.connection, [*calls_that_read(names), *self._calls])
        self._outer_settings = dict(zip(names, values, strict=False))
        self.context, self._raw = context, self.connection.connection
        internals.forbid_commit(self._raw)
        _entered.set((*entered_blocks(), self))

    def _prepare_to_commit(self) -> None:
        self._require_intact()
        if self._outer_settings:
            select(self.connection, calls_that_set(self._outer_settings))
        if self.context and self.context.workspaces:
            origin = Origin(self.connection.alias, self.context.workspaces)
            wrap_hooks(self.connection, self._first_hook, partial(run_from, origin))

    def _require_intact(self) -> None:
        if is_doomed(self.connection):
            raise TransactionAborted(
                "Nothing was saved: a database error was caught inside this transaction. To carry "
                "on after an error, wrap the statement that may fail in its own "
                "transaction.atomic()."
            )
        if self.context:
            require_transaction(self.connection)

    def _note_commit(self) -> None:
        self._commit_is_pending = False  # From here on, an error belongs to a hook.


def select(connection: BaseDatabaseWrapper, calls: list[str]) -> list[str]:
    """Run the calls in the open block. Every transaction does, so BEGIN shares the round trip."""
    connection.validate_no_broken_transaction()
    raw, script = connection.connection, f"SELECT {', '.join(calls)}".encode()
    if raw.pgconn.transaction_status == TransactionStatus.IDLE:
        script = internals.begin_statement(raw) + b"; " + script
    with connection.wrap_database_errors:
        result = internals.send(raw, script)[-1]
    return [(result.get_value(0, column) or b"").decode() for column in range(result.nfields)]


def context_of(connection: BaseDatabaseWrapper) -> Context | None:
    """Return the context that is in force on the connection. Raises if it is not the caller's."""
    block = _block_in_force(connection)
    if isinstance(block, Abandoned):
        remove_abandoned(connection)
        raise TransactionAborted(OUT_OF_ORDER)
    if block and block not in _entered.get():
        raise TenancyError(
            "Another task has a unit of work open on this thread's connection. Open and leave a "
            "unit of work within one call to sync_to_async()."
        )
    return block.context if block else None


def enter_again(connection: BaseDatabaseWrapper) -> None:
    """Call after a rollback to a savepoint. If that is older than the context, it has undone it."""
    block = _block_in_force(connection)
    if isinstance(block, Block) and block.context:
        select(connection, [calls_that_enter(block.context)])


def _block_in_force(connection: BaseDatabaseWrapper) -> Block | Abandoned | None:
    for block in reversed(open_blocks(connection)):
        if isinstance(block, Abandoned) or (isinstance(block, Block) and block.context):
            return block
    return None


def entered_blocks() -> list[Block]:
    """Return the open blocks with a context that this thread or task is in, outermost first."""
    return [block for block in _entered.get() if block.is_open]


def current_database() -> str:
    """Return the alias of the open unit of work, or else of the database being worked on."""
    blocks = entered_blocks()
    return blocks[-1].connection.alias if blocks else fallback_database.get()


def require_transaction(connection: BaseDatabaseWrapper) -> None:
    """The next statement would begin a new transaction, in which no context is in force."""
    raw = connection.connection
    if raw is not None and raw.pgconn.transaction_status == TransactionStatus.IDLE:
        connection.close()
        raise TransactionAborted(
            "A COMMIT or ROLLBACK was sent inside a unit of work, which ended it early. Leave "
            "both to the unit of work."
        )


def sqlstate(error: BaseException) -> str:
    """Return the server's code for one of Django's database errors, or "" if it sent none."""
    return getattr(error.__cause__, "sqlstate", None) or ""


def is_refusal(error: BaseException) -> bool:
    return sqlstate(error).startswith(REFUSALS)


def in_transaction(connection: BaseDatabaseWrapper) -> bool:
    """Whether the application, rather than only Django's TestCase, has a transaction open."""
    return not all(map(internals.is_from_test_case, open_blocks(connection)))


def is_doomed(connection: BaseDatabaseWrapper) -> bool:
    """Whether the open transaction can only end in a rollback."""
    if connection.needs_rollback:
        return True
    if connection.vendor != "postgresql":
        return False
    return bool(connection.connection.pgconn.transaction_status > TransactionStatus.INTRANS)
