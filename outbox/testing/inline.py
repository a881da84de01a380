"""The worker's own dispatchers and executors, stepped by the caller, on the caller's connection."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, nullcontext
from dataclasses import replace
from functools import partial, wraps
from typing import Any
from unittest.mock import patch

from django.db import connections, transaction
from django.test import override_settings

from outbox._queue import registry
from outbox._queue.failures import failure_from
from outbox._queue.rows import Outcome
from outbox._queue.tables import Queue
from outbox._worker.child import dispatcher_for
from outbox._worker.child_handle import shared_state_for
from outbox._worker.context import Context, Options
from outbox._worker.dispatcher import Dispatcher
from outbox._worker.jobs.dispatcher import JobDispatcher
from outbox._worker.jobs.executor import Execution
from outbox._worker.leases import Leases
from outbox._worker.maintenance.scheduler import Scheduler
from outbox._worker.reporter import Reporter
from outbox._worker.selection import Selection
from tenancy._database.blocks import in_transaction, is_doomed
from tenancy._database.internals import mark_as_from_test_case
from tenancy.errors import IsolationNotInForce, TransactionAborted
from tenancy.transaction import current_database, use_database

MOST_ROUNDS = 1000
LEASE = 3600  # Long enough for a breakpoint in a consumer.


class DrainFailed(AssertionError):
    """A consumer or a job raised. The message has its traceback."""


def drain(
    *,
    twice: bool = False,
    only: Sequence[str] = (),
    allow_failures: bool = False,
    using: str | None = None,
) -> None:
    """Run what is due, and what that creates, here and now, as `drain_outbox --once` would.

    `twice` calls each consumer and job a second time, to show whether it is idempotent. `only`
    takes what `--only` does. Failures are recorded on their rows, and then raise DrainFailed
    unless they are allowed.
    """
    using = using or current_database()
    if in_transaction(connections[using]):
        raise RuntimeError("Call drain() after the unit of work: a worker sees only what commits.")
    options, reporter = Options(using, Selection(only), once=True), _Witness()
    calling = _calling_twice() if twice else nullcontext()
    with use_database(using), override_settings(OUTBOX_LEASE=LEASE), calling:
        leases = Leases(using, options.selection.handles)
        leases.renew(listening=None)
        try:
            options.selection.read_pauses(using)
            nouns = options.selection.nouns
            _run([_dispatcher(options, noun, leases.worker_id, reporter) for noun in nouns])
        finally:
            leases.end()
    if reporter.tracebacks and not allow_failures:
        raise DrainFailed("\n\n".join(reporter.tracebacks))


def _dispatcher(options: Options, noun: str, lease: int, reporter: Reporter) -> Dispatcher:
    queue = Queue(noun, options.database)
    scheduler = Scheduler(queue, options.selection)
    while scheduler.make_ready() or scheduler.has_more:
        pass
    shared = shared_state_for(noun, options)
    dispatcher = dispatcher_for(Context(options, queue, lease, shared, reporter))
    if isinstance(dispatcher, JobDispatcher):
        dispatcher.around_inline_job = partial(_sparing_the_tests_transaction, options.database)
    return dispatcher


def _run(dispatchers: list[Dispatcher]) -> None:
    for _ in range(MOST_ROUNDS):
        if not any([_step(dispatcher) for dispatcher in dispatchers]):  # noqa: C419
            return
    raise DrainFailed(f"There is still work after {MOST_ROUNDS:,} rounds. Does it make its own?")


def _step(dispatcher: Dispatcher) -> bool:
    """Return whether there may be more to do."""
    rows = dispatcher.claim()
    dispatcher.accept(rows)
    dispatcher.run_waiting_here()
    dispatcher.record()
    if message := dispatcher.context.shared.header.fatal_error:
        raise IsolationNotInForce(message.decode())
    return bool(rows) or any(claimer.is_contended for claimer in dispatcher.claimers)


@contextmanager
def _sparing_the_tests_transaction(database: str, execution: Execution) -> Iterator[None]:
    """A job runs outside any transaction, so an error in its SQL should break nothing."""
    connection = connections[database]
    if not connection.in_atomic_block:
        yield
        return
    savepoint = transaction.atomic(database)
    mark_as_from_test_case(savepoint)
    with savepoint:
        yield
        connection.needs_rollback = is_doomed(connection)
        if connection.needs_rollback and not execution.outcome:
            error = TransactionAborted(
                "The job caught a database error, which in a TestCase undoes all that it wrote. "
                "Wrap the statement that may fail in transaction.atomic()."
            )
            execution.fail(failure_from(error))


@contextmanager
def _calling_twice() -> Iterator[None]:
    def repeated(function: Callable[..., None]) -> Callable[..., None]:
        @wraps(function)
        def repeat(*args: Any, **kwargs: Any) -> None:
            function(*args, **kwargs)
            function(*args, **kwargs)

        return repeat

    def stand_ins(declared: dict[str, Any]) -> dict[str, Any]:
        return {n: replace(each, function=repeated(each.function)) for n, each in declared.items()}

    with (
        patch.dict(registry.consumers, stand_ins(registry.consumers)),
        patch.dict(registry.jobs, stand_ins(registry.jobs)),
    ):
        yield


class _Witness(Reporter):
    def __init__(self) -> None:
        super().__init__()
        self.tracebacks: list[str] = []

    def settled(self, queue: Queue, outcomes: Sequence[Outcome]) -> None:
        for outcome in outcomes:
            row = outcome.row
            for failure in filter(None, [*outcome.failures, outcome.excused]):
                heading = f"The {queue.noun} {row.name} failed in workspace {row.workspace}"
                self.tracebacks.append(f"{heading}: {failure.summary}\n{failure.traceback}")
