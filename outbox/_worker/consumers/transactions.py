"""The transaction of one consumer call, which also records that the call was made."""

import json
from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import suppress
from functools import lru_cache
from types import TracebackType

from django.db import Error, connections
from psycopg.sql import quote

from outbox._queue import sql, wakeups
from outbox._queue.tables import UNFLUSHED
from outbox._worker.connections.watcher import Watcher, watcher_of
from outbox._worker.consumers.items import Item, next_step
from outbox._worker.reporter import logger
from outbox._worker.timeouts import PATIENCE
from tenancy._database import internals
from tenancy._database.blocks import Block, is_doomed, select
from tenancy._database.commit_hooks import Hook, wrap_hooks
from tenancy._database.context import milliseconds
from tenancy._database.nesting import was_asked_to_roll_back
from tenancy.errors import TransactionAborted
from tenancy.transaction import unit_of_work

LEASE_LOST = "OB001"  # Raised by outbox_record_events.
WORTH_A_RECORD = 50  # Fewer are left to the recorder, which has one statement for many lanes.

Recorded = tuple[Item, tuple[str, ...], bool]  # The consumers that are done, and if that is all.


class CallTransactions:
    """Gives each of a series of calls, in the same workspaces, a transaction of its own.

    A call that sent nothing to the database holds no lock and has nothing to commit. It leaves the
    transaction to the next call, and its record to the recorder.
    """

    def __init__(
        self, database: str, workspaces: Iterable[str], timeout: float, tuning: Mapping[str, str]
    ) -> None:
        self._connection = connections[database]
        # The worker acts on a timeout first. These are for a worker that is frozen or cut off.
        limit = milliseconds(timeout + 2 * PATIENCE)
        limits = {"statement_timeout": limit, "idle_in_transaction_session_timeout": limit}
        self._is_nested = self._connection.in_atomic_block  # In a TestCase's transaction.
        self._tuning = limits | dict(tuning) | ({} if self._is_nested else UNFLUSHED)
        self._template = unit_of_work(workspaces, using=database)
        self._block: Block | None = None
        self._watcher: Watcher | None = None
        self._exchanges = self._depth = 0
        self._steps = {is_complete: next_step(is_complete) for is_complete in (False, True)}

    def begin(self) -> None:
        if self._block is None:
            block = self._template.tuned(self._tuning)
            block.__enter__()
            self._block, self._depth = block, len(internals.open_blocks(self._connection))
            self._hook_count = len(internals.commit_hooks(self._connection))
            self._watcher = watcher_of(self._connection.connection)
            self._exchanges = self._watcher.exchanges if self._watcher else 0

    @property
    def has_begun(self) -> bool:
        return self._block is not None

    def has_something_to_commit(self) -> bool:
        """A call that has asked for a rollback gets it here."""
        if self._is_untouched():
            return False
        if was_asked_to_roll_back(self._connection):
            self.end(TransactionAborted)
            return False
        return True

    def _is_untouched(self) -> bool:
        connection = self._connection
        return (
            self._watcher is not None
            and self._watcher.exchanges == self._exchanges
            and len(internals.commit_hooks(connection)) == self._hook_count
            and len(internals.open_blocks(connection)) == self._depth
            and not connection.needs_rollback
        )

    def commit(self, items: Sequence[Item], is_last: bool, then: Callable[[], None]) -> None:
        """Commit the call's writes with the record that its consumer is done with these events.

        `then` is called once that is certain, and before any commit hook, which may hang.
        """
        block = self._block
        assert block is not None
        self._require_intact(block)
        calls = self._calls_that_record(
            (item, (*item.done, item.todo[0].name), item.is_in_last_call) for item in items
        )
        if self._watcher and not (block.has_hooks or self._watcher.has_session_state):
            block.commit_after(f"SELECT {', '.join(calls)}", begin_again=not is_last)
            then()
            self._exchanges = self._watcher.exchanges
            if is_last:
                self.end(TransactionAborted)
        else:
            self._commit_with_hooks(calls, then)

    def finish_untouched(self, items: Iterable[Item]) -> None:
        """Record events whose calls ran no SQL, while the other thread claims the next ones."""
        done = [item for item in items if not item.is_finished and item.is_complete]
        if self._block and self._watcher and len(done) >= WORTH_A_RECORD:
            calls = self._calls_that_record((item, item.done, True) for item in done)
            with suppress(Error):  # The recorder will try again.
                self._block.commit_after(f"SELECT {', '.join(calls)}", begin_again=False)
                for item in done:
                    item.is_finished = True

    def end(self, kind: type[BaseException] | None) -> None:
        if block := self._block:
            self._block = None
            try:
                block.__exit__(kind, None, None)
            finally:
                if self._watcher and self._watcher.has_session_state:
                    self._connection.close()

    def __enter__(self) -> "CallTransactions":
        return self

    def __exit__(
        self, kind: type[BaseException] | None, error: object, traceback: TracebackType | None
    ) -> None:
        with suppress(Error):
            self.end(TransactionAborted)  # Whatever was to be kept has been committed.

    def _require_intact(self, block: Block) -> None:
        connection = self._connection
        if is_doomed(connection) or internals.open_blocks(connection)[-1:] != [block]:
            if connection.connection is not None and connection.connection.broken:
                connection.cursor()  # Raises the outage that the consumer swallowed.
            raise TransactionAborted(
                "The consumer swallowed a database error, or left a transaction open. Wrap a "
                "statement that may fail in its own transaction.atomic()."
            )

    def _commit_with_hooks(self, calls: list[str], then: Callable[[], None]) -> None:
        connection = self._connection
        hooks = [hook for _, hook, _ in internals.commit_hooks(connection)[self._hook_count :]]
        if not (self._is_nested or all(map(wakeups.is_wakeup, hooks))):
            # A hook may act outside the database, so no crash may take this commit back.
            calls = [*calls, "set_config('synchronous_commit', NULL, true)"]
        wrap_hooks(connection, self._hook_count, _run_contained)
        select(connection, calls)
        if self._is_nested:  # The test runs the hooks, if anything does.
            self.end(None)
            then()
        else:
            internals.commit_hooks(connection).insert(self._hook_count, (set(), then, False))
            self.end(None)

    def _calls_that_record(self, progress: Iterable[Recorded]) -> list[str]:
        groups = defaultdict(list)
        for item, done, is_complete in progress:
            groups[item.row.lease, item.recorded, done, is_complete].append(item.row.id)
        return [
            f"outbox_record_events('{sql.id_array(ids)}', {lease}, {_literal(was)}, "
            f"{_literal(done)}, '{self._steps[is_complete]}', true)"
            for (lease, was, done, is_complete), ids in groups.items()
        ]


@lru_cache(maxsize=1024)
def _literal(names: tuple[str, ...]) -> str:
    return quote(json.dumps(names))


def _run_contained(hook: Hook) -> None:
    """The call has committed, so it must not fail. Django would also drop every later hook."""
    try:
        hook()
    except BaseException as error:
        logger.error("A consumer's on_commit hook failed: error=%s", type(error).__name__)
