"""Decides how many events to claim, and which thread runs which.

Threads share one core, so one task runs at a time. Another starts whenever every call that is
running has become slow, so a slow workspace occupies one thread and delays nobody. Each task has a
new thread, so that nothing which it leaves in a `threading.local` reaches another tenant.
"""

from collections.abc import Sequence
from copy import copy
from functools import partial
from math import inf
from threading import RLock, Thread
from time import monotonic

from outbox._queue.rows import Row
from outbox._worker.claiming.claimer import Claimer
from outbox._worker.connections.lending import Lender
from outbox._worker.consumers.executor import SLICE, ConsumerExecutor
from outbox._worker.consumers.items import LARGEST_BATCH, Item, Line, Task
from outbox._worker.consumers.lines import BATCH_PATIENCE, BATCH_SECONDS, FIRST_BATCH, Lines
from outbox._worker.consumers.payloads import with_payloads
from outbox._worker.consumers.plans import Plan, plan_for
from outbox._worker.consumers.recorder import record_events
from outbox._worker.context import Context
from outbox._worker.dispatcher import Dispatcher
from outbox._worker.shared_state import Request
from outbox._worker.timeouts import is_stuck, stuck_failure
from outbox._worker.unrecorded import Unrecorded
from tenancy.transaction import use_database

THREADS, ISOLATED_THREADS = 12, 4
SMALLEST_CLAIM = 10
# While fewer lanes than this have events waiting, any other lane's are claimed at once.
FEW_LANES = 8
# Events that have waited this long are handed back, for another process or a later turn.
LONGEST_WAIT = 1.0


class ConsumerDispatcher(Dispatcher):
    def __init__(self, context: Context) -> None:
        super().__init__(context)
        self.claimers = [Claimer(self.queue)]
        self._threads = ISOLATED_THREADS if context.is_isolated else THREADS
        self._lender = Lender(self._threads)
        self._executor = ConsumerExecutor(context)
        self._lock = RLock()
        self._lines = Lines()
        self._running: set[Task] = set()
        self._abandoned: set[Task] = set()  # Their threads may never return.
        self._ended = Unrecorded[Item](self.queue, lambda item: item.row)
        self._claim_size = FIRST_BATCH  # About BATCH_SECONDS of work.
        self._most_by_bytes = LARGEST_BATCH

    def claim(self) -> list[Row]:
        with self._lock:
            limit = min(self._claim_size, self._most_by_bytes)
            is_full = self._lines.has_full_batch() or len(self._running) >= self._threads
            if is_full or self._is_stocked():
                return []
            busy = (t for t in self._running if _is_slow(t) or len(t.items) > limit)
            served = self._lines.lanes() | {task.line.lane for task in busy}
        lease = self.context.lease
        return self.claimers[0].claim(lease, limit, lambda lane: 0 if lane in served else inf)

    def add(self, rows: list[Row]) -> None:
        try:
            loaded, left = with_payloads(self.queue, rows)
        except BaseException:
            self.unstarted.extend(rows)
            raise
        self.unstarted.extend(left)
        self._most_by_bytes = (
            min(2 * (len(loaded) if left else self._most_by_bytes), LARGEST_BATCH) or 1
        )

        plans: dict[tuple[str, str, str, bool], Plan] = {}
        items, now = [], monotonic()
        for row in loaded:
            shape = (row.name, row.consumers, row.done, row.replayed)
            plan = plans.get(shape)
            if plan is None:
                plan = plans[shape] = plan_for(*shape, self.context.selection)
            items.append(Item(row, plan, plan.todo, plan.done, plan.done, now))
        with self._lock:
            self._route(items)

    def start_waiting(self) -> None:
        with self._lock:
            if self.context.is_retired:
                self._ended += self._lines.remove_queued_before(inf)
            if len(self._running) >= self._threads or not all(map(_is_slow, self._running)):
                return
            if task := self._next_task():
                task.thread = Thread(target=self._serve, args=[task], name="consumer", daemon=True)
        if task and task.thread:
            task.thread.start()

    def run_waiting_here(self) -> None:
        while task := self._next_task():
            started = monotonic()
            self._executor.execute(task)
            self._end(task, monotonic() - started)

    def watch(self, frozen_for: float) -> None:
        with self._lock:
            for task in self._running | self._abandoned:
                task.stopwatch.started_at += frozen_for
            for task in self._running.copy():
                self._watch(task)
            if any(is_stuck(task.stopwatch) for task in self._abandoned):
                self.context.shared.note_stuck_call()
            elif self._abandoned and len(self._abandoned | self._running) >= self._threads - 2:
                # Each keeps its place in the pool until its thread returns. Ask before the last
                # places go, since a task that starts meanwhile would wait for one.
                self.context.shared.ask(Request.REPLACE_ME)
            if stale := self._lines.remove_queued_before(monotonic() - LONGEST_WAIT):
                self._ended += stale
                self._claim_size = max(SMALLEST_CLAIM, self._claim_size // 2)
                self.context.has_news.set()
        self.start_waiting()

    def record_ended(self) -> bool:
        ended = self._ended.record(partial(record_events, self.context))
        for item in ended:
            if item.todo or item.is_interrupted:
                self.claimers[0].cursors.rewind(item.row.lane, item.row.due)
        return bool(ended)

    def is_empty(self) -> bool:
        with self._lock:
            in_hooks = any(t.has_committed and not is_stuck(t.stopwatch) for t in self._abandoned)
            return not (self._lines or self._running or self._ended or in_hooks)

    def wants_another_look(self) -> bool:
        return bool(self._lines)

    def close(self) -> None:
        self._lender.close()

    def _next_task(self) -> Task | None:
        if not (turn := self._lines.take(busy={task.line for task in self._running})):
            return None
        task = Task(*turn, self.context.shared.take_slot())
        self._running.add(task)
        return task

    def _serve(self, task: Task) -> None:
        started = monotonic()
        try:
            with use_database(self.queue.database), self._lender.lend(str(id(task))) as loan:
                task.loan, loan.stopwatch = loan, task.stopwatch
                self._executor.execute(task)
        finally:
            self._end(task, monotonic() - started)
        self.start_waiting()

    def _end(self, task: Task, seconds: float) -> None:
        with self._lock:
            if task.is_abandoned:
                self._abandoned.remove(task)
                return
            self._running.remove(task)
            self.context.shared.free_slot(task.slot)
            if task.timings:
                self._learn(task, seconds)
            elif task.line.consumer:
                for item in task.items:  # It is being halved, which is progress.
                    item.queued_at = monotonic()
            self._route(task.items, task.line)
            if not self._is_stocked():
                self.context.has_news.set()

    def _is_stocked(self) -> bool:
        enough = min(self._claim_size, self._most_by_bytes) // 2
        return len(self._lines) >= FEW_LANES and self._lines.has_at_least(enough)

    def _learn(self, task: Task, seconds: float) -> None:
        timings = [(name, spent, int(events)) for name, (spent, events) in task.timings.items()]
        self.context.reporter.counters.time("event", timings)
        events = max(events for _, _, events in timings)
        if task.line.consumer:
            self._lines.size_of(task.line).learn(events, seconds)
            if task.line.lane is not None and seconds / events > SLICE:
                self._lines.mark_slow(task.line.lane)
        if seconds / events < SLICE:  # Slower calls run beside the others, and so take no time.
            fitting = min(events * BATCH_SECONDS / seconds, 4 * self._claim_size)
            weight = min(1, 4 * seconds / BATCH_SECONDS + events / self._claim_size)
            size = weight * fitting + (1 - weight) * self._claim_size
            self._claim_size = int(min(max(size, SMALLEST_CLAIM), LARGEST_BATCH))

    def _route(self, items: Sequence[Item], returning_to: Line | None = None) -> None:
        self._ended += [item for item in items if not item.todo]
        self._lines.add([item for item in items if item.todo], returning_to)

    def _watch(self, task: Task) -> None:
        is_batch = task.line.consumer is not None and len(task.items) > 1
        if is_batch:
            size = self._lines.size_of(task.line)
            if task.stopwatch.elapsed_with_pause() > BATCH_PATIENCE + 3 * size.overhead:
                size.events = 1 if task.line.lane else min(size.events, FIRST_BATCH)
                items = self._abandon(task)
                for item in items:
                    item.must_not_share = True
                self._route(items, task.line)
                self.context.has_news.set()
        elif is_stuck(task.stopwatch):
            failure = stuck_failure(task.stopwatch, task.thread)
            items = self._abandon(task)
            stuck = items[task.items.index(task.current) if task.current else 0]
            if stuck.todo and not task.has_committed:
                stuck.fail(failure)
            for item in items:
                item.interrupt()
            self._route(items)
            self.context.has_news.set()
        elif task.line.consumer and task.stopwatch.elapsed_with_pause() > BATCH_SECONDS:
            # A batch of one cannot be split. It leaves the line that all lanes share, and runs on.
            lane = task.items[0].row.lane
            task.line = task.line._replace(lane=lane)
            self._lines.mark_slow(lane)

    def _abandon(self, task: Task) -> list[Item]:
        """Roll the task back, and return copies of its items, which its thread cannot change."""
        task.is_abandoned = True
        self._running.remove(task)
        self._abandoned.add(task)
        self.context.shared.free_slot(task.slot)
        task.slot = type(task.slot)()  # Its thread may still write to one.
        if task.loan and not task.has_committed:  # Commit hooks get no second chance.
            task.loan.revoke()
        items = [copy(item) for item in task.items]
        for item in items:
            item.queued_at = monotonic()
        return items


def _is_slow(task: Task) -> bool:
    return task.stopwatch.elapsed_with_pause() > SLICE
