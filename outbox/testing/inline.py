"""The worker's own loops, stepped by the caller, on the caller's connection."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, nullcontext
from contextvars import copy_context
from dataclasses import replace
from functools import wraps
from typing import Any
from unittest.mock import patch

from django.db import connections, transaction
from django.test import override_settings

from outbox import registry
from outbox.worker.claiming_loop import ClaimingLoop
from outbox.worker.crew import Crew
from outbox.worker.event_loop import EventLoop
from outbox.worker.job_loop import JobLoop
from outbox.worker.job_threads import Flight, JobThreads, fly
from outbox.worker.journal import Journal
from outbox.worker.lease import Lease
from outbox.worker.queue import PLANNER, Queue
from outbox.worker.rows import Outcome
from outbox.worker.selection import Selection
from outbox.worker.upkeep_loop import UpkeepLoop
from tenancy._database.blocks import in_transaction, is_doomed
from tenancy.errors import TransactionAborted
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
    journal, selection = _Witness(), Selection(only)
    calling = _calling_twice() if twice else nullcontext()
    with use_database(using), override_settings(OUTBOX_LEASE=LEASE), calling:
        crew = Crew(using, selection, Lease(using, selection.handles), once=True, journal=journal)
        crew.lease.renew(listening=None)
        try:
            _step_until_idle(crew)
        finally:
            crew.lease.end()
    if journal.tracebacks and not allow_failures:
        raise DrainFailed("\n\n".join(journal.tracebacks))


def _step_until_idle(crew: Crew) -> None:
    loops: list[ClaimingLoop] = [EventLoop(crew, scouting=False)] if crew.selection.events else []
    loops += [JobLoop(crew, 100, _Inline)] if crew.selection.jobs else []
    while UpkeepLoop(crew, loops).make_rows_ready():
        pass
    for _ in range(MOST_ROUNDS):
        rests = [_step(loop) for loop in loops]
        if all(rests) and not any(loop.waiting_suspect for loop in loops):
            return
    raise DrainFailed(f"There is still work after {MOST_ROUNDS:,} rounds. Does it make its own?")


def _step(loop: ClaimingLoop) -> float:
    """A batch ends with the planner tuned for the queue, and no commit here puts that back."""
    rest, connection = loop.step(), connections[loop.crew.database]
    if connection.in_atomic_block:
        connection.connection.execute("; ".join(f"SET LOCAL {name} TO DEFAULT" for name in PLANNER))
    return rest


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


class _Witness(Journal):
    def __init__(self) -> None:
        super().__init__()
        self.tracebacks: list[str] = []

    def settled(self, queue: Queue, outcomes: Sequence[Outcome]) -> None:
        for outcome in outcomes:
            row = outcome.row
            for failure in filter(None, [*outcome.failures, outcome.setback]):
                heading = f"The {queue.noun} {row.name} failed in workspace {row.workspace}"
                self.tracebacks.append(f"{heading}: {failure.summary}\n{failure.traceback}")


class _Inline(JobThreads):
    def start(self, flights: list[Flight], in_flight: int) -> None:
        for flight in flights:
            with self._sparing_the_tests_transaction(flight):
                copy_context().run(fly, flight, self._zone)
            self._land(flight)

    @contextmanager
    def _sparing_the_tests_transaction(self, flight: Flight) -> Iterator[None]:
        """A job runs outside any transaction, so an error in its SQL should break nothing."""
        connection = connections[self._database]
        if not connection.in_atomic_block:
            yield
            return
        savepoint = transaction.atomic(self._database)
        savepoint._from_testcase = True  # type: ignore[attr-defined]
        with savepoint:
            yield
            connection.needs_rollback = is_doomed(connection)
            if connection.needs_rollback and not flight.error:
                flight.error = TransactionAborted(
                    "The job caught a database error, which in a TestCase undoes all that it "
                    "wrote. Wrap the statement that may fail in transaction.atomic()."
                )
