"""Decides how many jobs to claim, and gives each a thread.

A thread runs the jobs of one workspace and then ends, so that nothing which they leave in a
`threading.local` reaches another tenant.
"""

from collections import Counter, deque
from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext
from functools import partial
from threading import Thread, current_thread
from time import monotonic, sleep

from outbox._queue import conf, registry
from outbox._queue.failures import failure_from
from outbox._queue.rows import Row
from outbox._queue.running import Stopwatch
from outbox._worker.claiming.claimer import Appetite
from outbox._worker.claiming.job_claimer import JobClaimer
from outbox._worker.connections.lending import Lender, Loan
from outbox._worker.context import Context
from outbox._worker.dispatcher import Dispatcher
from outbox._worker.jobs.executor import Execution, JobExecutor
from outbox._worker.jobs.recorder import record_jobs
from outbox._worker.shared_state import Progress, lane_hash
from outbox._worker.timeouts import is_stuck, stuck_failure
from outbox._worker.unrecorded import Unrecorded
from tenancy.errors import TransactionAborted
from tenancy.transaction import use_database

# Any lane may add jobs up to this many. The rest of the concurrency is for lanes that would
# otherwise wait behind slow jobs.
OPEN_TO_ALL = 256
# Past that, a lane may hold this many until half of the concurrency is in use.
MODEST_SHARE = 32
# Claims are then small, and each also serves the few lanes whose jobs last ended quickly.
SMALL_CLAIM, QUICK_LANES = 64, 16
SLOW = 0.1
ISOLATED_CONNECTIONS = 4
# Threads share one core. These are the delays in getting it that about 2 and 20 computing threads
# cause. Past the first, only work that has no thread yet gets one. Past the second, none does.
BUSY, OVERLOADED = 0.025, 0.3

Group = tuple[str, str]  # A workspace and a job's name.


class JobDispatcher(Dispatcher):
    def __init__(self, context: Context) -> None:
        super().__init__(context)
        names = set(context.selection.jobs)
        # A job with a worker_limit goes round its own lanes, at its own pace.
        capped = {name for name in names if registry.jobs[name].worker_limit}
        groups = [group for group in (*({name} for name in capped), names - capped) if group]
        self.claimers: deque[JobClaimer] = deque(
            JobClaimer(self.queue, context.selection, group) for group in groups
        )
        # What a job runs inside when it runs in the calling thread.
        self.around_inline_job: Callable[[Execution], AbstractContextManager[None]]
        self.around_inline_job = lambda execution: nullcontext()

        connections = conf.job_connections()
        self._lender = Lender(ISOLATED_CONNECTIONS if context.is_isolated else connections)
        self._executor = JobExecutor(self.queue.database)
        self._waiting: dict[Group, deque[Row]] = {}
        self._running: set[Execution] = set()
        self._stuck: set[Execution] = set()
        self._ended = Unrecorded[Execution](self.queue, lambda execution: execution.row)
        self._held: Counter[str] = Counter()  # By lane: claimed, and not yet recorded.
        self._held_by_name: Counter[str] = Counter()
        self._just_ended: Counter[str] = Counter()  # By lane, if they were quick.
        self._quick_lanes: list[str] = []
        self._handed_back: list[Row] = []  # Since the child was retired.
        self._delay = 0.0
        concurrency = context.options.concurrency
        self._open_to_all = min(OPEN_TO_ALL, concurrency - concurrency // 4)

    def claim(self) -> list[Row]:
        open_to_all, held = self._open_to_all, self._held_by_name.total()
        for claimer in self.claimers:
            claimer.favoured = self._quick_lanes if held >= open_to_all else []
        if held < open_to_all:
            return self._claim(open_to_all - held, lambda lane: open_to_all)
        slow = sum(each.stopwatch.elapsed() > SLOW for each in self._running.copy())
        concurrency = self.context.options.concurrency
        room = min(concurrency - held, open_to_all - (held - slow), SMALL_CLAIM)
        share = MODEST_SHARE if held < concurrency // 2 else 1
        # A lane gets its share, and then twice as many each time that they end quickly.
        return self._claim(
            room, lambda lane: max(share, 2 * self._just_ended[lane]) - self._held[lane]
        )

    def add(self, rows: list[Row]) -> None:
        self._held.update([row.lane for row in rows])
        self._held_by_name.update([row.name for row in rows])
        for row in rows:
            self._waiting.setdefault((row.workspace, row.name), deque()).append(row)

    def start_waiting(self) -> None:
        if self.context.is_retired:
            self.run_waiting_here()  # Each finds that it may not start.
        elif self._delay > BUSY:
            self._delay = _delay_in_getting_the_processor()
        served = {(each.row.workspace, each.row.name) for each in self._running.copy()}
        while self._waiting and self._delay < OVERLOADED:
            self._waiting = {group: rows for group, rows in self._waiting.items() if rows}
            groups = [each for each in self._waiting if self._delay < BUSY or each not in served]
            if not groups:
                return
            for group in groups:
                if self._delay < (BUSY if group in served else OVERLOADED):
                    served.add(group)
                    self._start_thread(self._waiting[group])

    def run_waiting_here(self) -> None:
        while self._waiting:
            rows = self._waiting.pop(next(iter(self._waiting)))
            while row := _next_of(rows):
                if execution := self._begin(row):
                    with self.around_inline_job(execution):
                        self._executor.execute(execution)
                    self._end(execution)

    def watch(self, frozen_for: float) -> None:
        for execution in self._running - self._stuck:
            execution.stopwatch.started_at += frozen_for
            if is_stuck(execution.stopwatch):
                self._stuck.add(execution)
                self.context.shared.note_stuck_call()
                if execution.loan:
                    execution.loan.revoke()

    def record_ended(self) -> bool:
        self._just_ended.clear()
        if not (ended := self._ended.record(partial(record_jobs, self.context))):
            return False
        for execution in ended:
            self.context.shared.free_slot(execution.slot)
        self._just_ended.update([each.row.lane for each in ended if each.seconds < SLOW])
        self._quick_lanes = list({**self._just_ended, **dict.fromkeys(self._quick_lanes)})
        del self._quick_lanes[QUICK_LANES:]
        self._held -= Counter([each.row.lane for each in ended])
        self._held_by_name -= Counter([each.row.name for each in ended])
        return True

    def is_empty(self) -> bool:
        stuck = len(self._stuck & self._running) if self.context.is_ending else 0
        return self._held_by_name.total() == stuck + len(self._handed_back)

    def wants_another_look(self) -> bool:
        return any(self._waiting.values()) or self._held_by_name.total() >= self._open_to_all

    def close(self) -> None:
        """A stuck job keeps its lease to the last moment, so that its retry runs after it."""
        stuck = list(self._stuck & self._running)
        for execution in stuck:
            execution.fail(stuck_failure(execution.stopwatch, execution.thread))
        try:
            if stuck:
                record_jobs(self.context, stuck)
        finally:
            self._lender.close()

    def _claim(self, room: int, appetite: Appetite) -> list[Row]:
        rows: list[Row] = []
        self.claimers.rotate()
        for claimer in self.claimers:
            limit, job = room - len(rows), registry.jobs[min(claimer.names)]
            if job.worker_limit:
                share = -(-job.worker_limit // self.context.options.processes)
                limit = min(limit, share - self._held_by_name[job.name])
            if limit > 0:
                try:
                    rows += claimer.claim(self.context.lease, limit, appetite)
                except Exception:
                    self.unstarted.extend(rows)
                    raise
        return rows

    def _start_thread(self, rows: deque[Row]) -> None:
        if first := _next_of(rows):
            started = monotonic()
            Thread(target=self._serve, args=(first, rows), name="job", daemon=True).start()
            self._delay = monotonic() - started

    def _serve(self, first: Row, others: deque[Row]) -> None:
        row: Row | None = first
        with use_database(self.queue.database), self._lender.lend(first.workspace) as loan:
            while row:
                if execution := self._begin(row):
                    self._execute(execution, loan)
                    if execution in self._stuck:
                        return
                row = _next_of(others)

    def _execute(self, execution: Execution, loan: Loan) -> None:
        execution.thread, execution.loan = current_thread(), loan
        loan.stopwatch = execution.stopwatch
        self._executor.execute(execution)
        if loan.end_call() and not execution.outcome:
            execution.fail(failure_from(TransactionAborted("The job left a transaction open.")))
        self._end(execution)

    def _begin(self, row: Row) -> Execution | None:
        """Note the start first, and only then ask: the supervisor does the two the other way."""
        job, slot = registry.jobs[row.name], self.context.shared.take_slot()
        stopwatch = Stopwatch(job.timeout)
        slot.ids[0], slot.count, slot.lane = row.id, 1, lane_hash(row.lane)
        slot.started_at, slot.timeout = stopwatch.started_at, job.timeout
        slot.progress = Progress.RUNNING
        if self.context.shared.header.is_retired:
            self.context.shared.free_slot(slot)
            self.unstarted.append(row)
            self._handed_back.append(row)
            self.context.has_news.set()
            return None
        execution = Execution(row, job, stopwatch, slot)
        self._running.add(execution)
        return execution

    def _end(self, execution: Execution) -> None:
        execution.slot.progress = Progress.FAILED if execution.outcome else Progress.SUCCEEDED
        self._ended.append(execution)
        self._running.remove(execution)
        if not self.context.has_news.is_set():
            self.context.has_news.set()


def _next_of(rows: deque[Row]) -> Row | None:
    """Other threads take from it too."""
    try:
        return rows.popleft()
    except IndexError:
        return None


def _delay_in_getting_the_processor() -> float:
    started = monotonic()
    for _ in range(3):
        sleep(0)
    return monotonic() - started
