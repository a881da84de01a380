"""Runs one job, and says what is to become of its row."""

import os
from contextvars import copy_context
from dataclasses import dataclass
from datetime import datetime
from threading import Thread
from typing import Any

from django.db import connections

from outbox._queue.failures import Failure, failure_from
from outbox._queue.needs import Kind, Need
from outbox._queue.payloads import UnknownPayloadError
from outbox._queue.rows import Outcome, Row, failed, postponed
from outbox._queue.running import Run, Stopwatch, running_job
from outbox._worker.connections.lending import Loan
from outbox._worker.dispatcher import exit_if_forked
from outbox._worker.shared_state import Slot
from outbox._worker.timeouts import PATIENCE, judge
from outbox.errors import RetryLater
from outbox.jobs import Job
from outbox.models import State
from tenancy._database.context import shortest_timeout


@dataclass(slots=True, eq=False)
class Execution:
    """A job between its start and the record of how it went."""

    row: Row
    job: Job[...]
    stopwatch: Stopwatch
    slot: Slot
    thread: Thread | None = None
    loan: Loan | None = None
    outcome: Outcome | None = None  # Once it has ended, None means success.
    seconds: float = 0

    def fail(self, failure: Failure) -> None:
        self.outcome = failed(self.row, [failure], self.job.retries)


class JobExecutor:
    def __init__(self, database: str) -> None:
        self._zone = connections[database].timezone
        self._pid = os.getpid()

    def execute(self, execution: Execution) -> None:
        """Set the execution's outcome. Nothing that the job raises escapes."""
        # In a copy, so that a language or a time zone that it activates goes no further.
        error = copy_context().run(self._call, execution)
        exit_if_forked(self._pid, error)
        execution.seconds = execution.stopwatch.elapsed()
        if issubclass(type(error), RetryLater) and "seconds" in vars(error):
            execution.outcome = postponed(execution.row, vars(error)["seconds"])
        elif not execution.outcome and (failure := judge(execution.stopwatch, error)):
            execution.fail(failure)

    def _call(self, execution: Execution) -> BaseException | None:
        row, job = execution.row, execution.job
        attempt = row.attempts + 1
        is_last = attempt >= job.retries.attempts
        created_at = datetime.fromtimestamp(row.created, self._zone)
        running_job.set(
            Run(row.id, row.name, row.workspace, attempt, is_last, created_at, execution.stopwatch)
        )
        shortest_timeout.set(job.timeout + 2 * PATIENCE)
        try:
            if (arguments := _arguments_of(execution)) is not None:
                job.function(**arguments)
        except BaseException as error:
            return error
        return None


def _arguments_of(execution: Execution) -> dict[str, Any] | None:
    """A job that a later release has enqueued waits for a worker of that release."""
    row = execution.row
    try:
        return execution.job.codec.decode(row.payload)
    except UnknownPayloadError as error:
        need, why = Need(Kind.READER, row.name), failure_from(error)
        execution.outcome = Outcome(row, State.HELD, delay=0, need=need, excused=why)
        return None
