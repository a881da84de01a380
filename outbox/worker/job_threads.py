"""The threads in which jobs run."""

import os
import sys
from collections.abc import Callable
from contextlib import suppress
from contextvars import copy_context
from dataclasses import dataclass
from datetime import datetime, tzinfo
from queue import SimpleQueue
from threading import Lock, Thread, current_thread
from time import monotonic, sleep, thread_time

from django.db import connections
from django.db.backends.base.base import BaseDatabaseWrapper

from outbox.jobs import Job
from outbox.running import Run, running_job
from outbox.worker.connections import Pool, discard_connections, own_connection
from outbox.worker.rows import Row
from tenancy.errors import TransactionAborted
from tenancy.transaction import use_database

LIGHT = 0.005  # Seconds of processor time in one run.
CONTENDED = 0.025  # About what two computing threads cause.


@dataclass(slots=True, eq=False)
class Flight:
    """A job between its claim and the record of how it went."""

    row: Row
    job: Job[...]
    run: Run | None = None
    thread: Thread | None = None
    error: BaseException | None = None
    seconds: float | None = None  # Set when it has landed.

    def overrun(self) -> float:
        """Return by how many seconds it is still running past its timeout, if it is."""
        if self.run is None or self.seconds is not None:
            return 0
        return self.run.stopwatch.elapsed() - self.job.timeout


class JobThreads:
    def __init__(self, database: str, land: Callable[[Flight], None]) -> None:
        self._database = database
        self._zone = connections[database].timezone
        self._land = land
        self._pools = [Pool(a) for a in connections if connections[a].vendor == "postgresql"]
        self._flights: SimpleQueue[Flight | None] = SimpleQueue()
        self._count = 0
        self._admission = Lock()
        self._is_light: dict[Job[...], bool] = {}

    def start(self, flights: list[Flight], in_flight: int) -> None:
        """Start each at once: there is always a thread for every job in flight."""
        for flight in flights:
            self._flights.put(flight)
        while self._count < in_flight:
            self._count += 1
            Thread(target=self._serve, name=f"job-{self._count}", daemon=True).start()

    def close(self) -> None:
        for _ in range(self._count):
            self._flights.put(None)
        for pool in self._pools:
            pool.close()

    def _serve(self) -> None:
        _wait_in_line_when_woken()
        with use_database(self._database):
            borrowers = self._borrowers()
            while flight := self._flights.get():
                self._wait_for_processor(flight.job)
                cpu_before = thread_time()
                # In a copy, so that a language or a time zone that it activates goes no further.
                copy_context().run(fly, flight, self._zone)
                self._is_light[flight.job] = thread_time() - cpu_before < LIGHT
                for borrower in borrowers:
                    borrower.queries_log.clear()
                if any(borrower.connection is not None for borrower in borrowers):
                    if any(borrower.in_atomic_block for borrower in borrowers):
                        flight.error = TransactionAborted("The job left a transaction open.")
                    discard_connections()
                    borrowers = self._borrowers()
                self._land(flight)

    def _wait_for_processor(self, job: Job[...]) -> None:
        """Threads share one core. Hundreds of computing jobs at once would all time out."""
        if self._is_light.get(job):
            return
        with self._admission:
            while not self._is_light.get(job) and _delay_in_regaining_the_gil() > CONTENDED:
                sleep(CONTENDED)

    def _borrowers(self) -> list[BaseDatabaseWrapper]:
        for pool in self._pools:
            own_connection(pool.alias, pool.mixin)
        return [connections[pool.alias] for pool in self._pools]


def _wait_in_line_when_woken() -> None:
    """A woken thread would push the GIL's holder off its core, only to wait for the GIL."""
    if sys.platform == "linux":
        with suppress(OSError):
            os.sched_setscheduler(0, os.SCHED_BATCH, os.sched_param(0))


def _delay_in_regaining_the_gil() -> float:
    started = monotonic()
    for _ in range(3):
        sleep(0)
    return monotonic() - started


def fly(flight: Flight, zone: tzinfo | None) -> None:
    row, job = flight.row, flight.job
    attempt = row.attempts + 1
    is_last = attempt >= job.retries.attempts
    flight.thread = current_thread()
    created_at = datetime.fromtimestamp(row.created, zone)
    flight.run = run = Run(row.id, row.name, row.workspace, attempt, is_last, created_at)
    running_job.set(run)
    try:
        job.function(**job.codec.decode(row.payload))
    except BaseException as error:
        flight.error = error
    flight.seconds = run.stopwatch.elapsed()
