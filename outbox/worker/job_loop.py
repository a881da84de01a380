"""Claim jobs, hand them to threads, and record how they went, a batch at a time."""

from collections import deque
from time import monotonic

from outbox import registry
from outbox.errors import RetryLater
from outbox.models import State
from outbox.worker.claiming_loop import PATIENCE, ClaimingLoop
from outbox.worker.crew import Crew
from outbox.worker.failures import failure_from, is_conflict, is_outage, timeout_failure
from outbox.worker.job_rota import JobRota
from outbox.worker.job_threads import Flight, JobThreads
from outbox.worker.queue import job_queue
from outbox.worker.rows import Outcome, Row, failed, postponed, set_back


class JobLoop(ClaimingLoop):
    def __init__(
        self, crew: Crew, concurrency: int, threads: type[JobThreads] = JobThreads
    ) -> None:
        queue = job_queue(crew.database)
        names = {name for name in registry.jobs if f"job {name}" in crew.selection.handles}
        # A job with a worker_limit goes round its own lanes, at its own pace.
        capped = {name for name in names if registry.jobs[name].worker_limit}
        groups = [group for group in (*({name} for name in capped), names - capped) if group]
        self._rotas = deque(JobRota(queue, State.READY, crew.selection, each) for each in groups)
        suspects = JobRota(queue, State.SUSPECT, crew.selection, names)
        super().__init__(crew, queue, list(self._rotas), suspects)
        self.threads = threads(crew.database, self._land)
        self.flights: set[Flight] = set()
        self._concurrency = concurrency
        self._landed: deque[Flight] = deque()
        self._suspect: Flight | None = None
        self._flying_alone = False
        self._spared: set[Flight] | None = None

    def is_finished(self) -> bool:
        return self.crew.stopping.is_set() and not self.flights

    def step(self) -> float:
        floor = self.crew.floor
        if self.crew.stopping.is_set():
            self._exchange(claiming=False)
            return 0 if not self.flights else self.rest(busy=True)
        if alone := self.take_floor():
            self._flying_alone = True
            [self._suspect] = self._start([alone])
        may_start = not self.waiting_suspect and floor.join(self, briefly=False)
        worked = self._exchange(claiming=may_start)
        return 0 if worked else self.rest(blocked=not may_start, busy=bool(self.flights))

    def _exchange(self, *, claiming: bool) -> bool:
        """Record the jobs that have landed and claim others in their place, with one commit.

        If the database fails, the landings stay here until it is back.
        """
        landed = list(self._landed.copy())
        aloft = self.flights.difference(landed)
        claiming = claiming and len(aloft) < self._concurrency
        outcomes = {flight: _outcome(flight) for flight in landed}
        succeeded = [flight.row for flight, outcome in outcomes.items() if outcome is None]
        suspect, rows = None, []
        try:
            if landed or claiming:
                with self.queue.transaction():
                    self.queue.finish(succeeded)
                    settled = self.queue.settle([each for each in outcomes.values() if each])
                    if claiming and self._suspect not in aloft and self.suspects_are_due():
                        suspect = self.claim_suspect()
                    if claiming and suspect is None:
                        rows = self._claim_ready(aloft)
                if landed:
                    self._forget(landed, succeeded, settled)
            self._start_suspect(suspect)
            self._start(self.without_paused(rows))
        finally:
            if not self.flights:
                self.crew.floor.leave(self)
        return bool(suspect or rows or (landed and not claiming))

    def _start_suspect(self, suspect: Row | None) -> None:
        for row in self.without_paused([suspect] if suspect else []):
            if self.queue.must_run_alone(row):
                self.waiting_suspect = row
            else:
                [self._suspect] = self._start([row])

    def _claim_ready(self, aloft: set[Flight]) -> list[Row]:
        rows: list[Row] = []
        room = self._concurrency - len(aloft)
        self._rotas.rotate()
        for rota in self._rotas:
            limit, job = room - len(rows), registry.jobs[min(rota.names)]
            if job.worker_limit:
                limit = min(limit, job.worker_limit - sum(f.job is job for f in aloft))
            if limit > 0:
                rows += rota.claim(self.crew.lease.worker_id, limit)
        return rows

    def _start(self, rows: list[Row]) -> list[Flight]:
        flights = [Flight(row, registry.jobs[row.name]) for row in rows]
        self.flights.update(flights)
        if flights:
            self.idle_since = 0.0
        self.threads.start(flights, len(self.flights))
        return flights

    def _land(self, flight: Flight) -> None:
        self._landed.append(flight)
        if not self.awake.is_set():
            self.awake.set()

    def _forget(self, landed: list[Flight], succeeded: list[Row], settled: list[Outcome]) -> None:
        self.crew.journal.processed(self.queue, succeeded)
        self.crew.journal.settled(self.queue, settled)
        self.crew.journal.tallies.time("job", [(f.row.name, f.seconds or 0, 1) for f in landed])

        for _ in landed:
            self.flights.remove(self._landed.popleft())
        if self._suspect not in self.flights:
            if self._flying_alone:
                self.crew.floor.give_back(self)
            self._suspect, self._flying_alone = None, False
        self.worked_at = monotonic()

    def recover(self) -> None:
        """A claim may have committed unheard, so hand back what is leased but not in flight."""
        if self.waiting_suspect:
            self.waiting_suspect = None
            self.crew.floor.give_back(self)
        in_flight = {flight.row.id for flight in self.flights}
        with self.queue.transaction(statement_timeout="0"):
            self.queue.recover(
                [self.crew.lease.worker_id], crashed=False, blame=False, keep=in_flight
            )

    def close(self) -> None:
        self.threads.close()

    def stuck(self) -> list[Outcome]:
        return [
            failed(each.row, [timeout_failure(each.job.timeout, each.thread)], each.job.retries)
            for each in self.flights.copy()
            if each.overrun() > PATIENCE
        ]

    def needs_restart(self) -> bool:
        """Work goes on until the jobs that were running when one got stuck have had their time."""
        if not self.stuck():
            self._spared = None
            return False
        self._spared = self.flights.copy() if self._spared is None else self._spared
        return all(flight.overrun() > PATIENCE for flight in self._spared & self.flights.copy())

    def is_worth_waiting_for(self) -> bool:
        flights = self.flights.copy()
        all_stuck = flights and all(flight.overrun() > PATIENCE for flight in flights)
        return self.is_alive() and not all_stuck


def _outcome(flight: Flight) -> Outcome | None:
    """Return what is to become of a job that has landed. None means success."""
    row, job, error = flight.row, flight.job, flight.error
    if isinstance(error, RetryLater):
        return postponed(row, error.seconds)
    if error and (is_outage(error) or is_conflict(error)):
        return set_back(row, failure_from(error), job.retries)
    if error:
        return failed(row, [failure_from(error)], job.retries)
    if flight.seconds and flight.seconds > job.timeout:
        return failed(row, [timeout_failure(job.timeout)], job.retries)
    return None
