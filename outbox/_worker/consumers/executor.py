"""Calls consumers, each call in a transaction of its own, and notes on each item how that went."""

import os
from collections.abc import Sequence
from contextlib import suppress
from contextvars import copy_context
from datetime import datetime
from functools import partial
from time import monotonic
from typing import Any

from django.db import Error, connections

from outbox._queue import registry
from outbox._queue.actors import actor_id
from outbox._queue.failures import Failure, failure_from
from outbox._queue.running import running_event
from outbox._worker.consumers.items import Item, Task
from outbox._worker.consumers.transactions import LEASE_LOST, CallTransactions
from outbox._worker.context import Context
from outbox._worker.dispatcher import exit_if_forked
from outbox._worker.shared_state import Progress, lane_hash
from outbox._worker.timeouts import judge
from outbox.consumers import Consumer, Envelope
from tenancy._database.blocks import sqlstate
from tenancy.errors import IsolationNotInForce, TransactionAborted

SLICE = 0.05  # After this many seconds, a lane lets the others have their turn.
# A batch takes locks in an order that nobody chose. It gives way well before PostgreSQL would look
# for a deadlock, and so perhaps end a web request instead.
BATCH_LIMITS = {"lock_timeout": "100ms"}


class ConsumerExecutor:
    def __init__(self, context: Context) -> None:
        self._context = context
        self._header = context.shared.header
        self._database = context.queue.database
        self._zone = connections[self._database].timezone
        self._pid = os.getpid()

    def execute(self, task: Task) -> None:
        """Nothing that a consumer raises escapes."""
        task.slot.lane = lane_hash(task.main_lane)
        try:
            if task.line.consumer:
                self._run_batch(task, task.line.consumer)
            else:
                self._run_lane(task)
        except IsolationNotInForce as error:
            self._context.shared.fail(str(error))
            self._header.is_retired = True

    def _run_lane(self, task: Task) -> None:
        plans = {id(item.plan): item.plan for item in task.items}.values()
        timeout = max(consumer.timeout for plan in plans for consumer in plan.todo)
        task.slot.count, until = 1, monotonic() + SLICE
        with CallTransactions(self._database, [task.items[0].row.workspace], timeout, {}) as calls:
            for item in task.items:
                task.current, task.slot.ids[0] = item, item.row.id
                while item.todo and not item.todo[0].batched:
                    if not self._may_start(task, item.todo[0]):
                        return
                    if self._open(item) and (
                        failure := self._call(task, calls, (item,), item.envelope)
                    ):
                        item.fail(failure)
                if task.stopwatch.started_at > until:
                    break
            calls.finish_untouched(task.items)

    def _run_batch(self, task: Task, consumer: Consumer) -> None:
        task.slot.count = len(task.items)
        task.slot.ids[: len(task.items)] = [item.row.id for item in task.items]
        if not self._may_start(task, consumer):
            return
        if not (items := [item for item in task.items if self._open(item)]):
            return
        workspaces = {item.row.workspace for item in items}
        limits = BATCH_LIMITS if len(items) > 1 else {}
        with CallTransactions(self._database, workspaces, consumer.timeout, limits) as calls:
            failure = self._call(task, calls, items, [item.envelope for item in items])
        if failure and len(items) == 1:
            items[0].fail(failure)
        elif failure:
            for item in items:  # Halve it until it is clear which event is to blame.
                item.batch_limit = (len(items) + 1) // 2

    def _may_start(self, task: Task, consumer: Consumer) -> bool:
        """Note the start first, and only then ask: the supervisor does the two the other way."""
        slot, stopwatch = task.slot, task.stopwatch
        slot.started_at = stopwatch.started_at = monotonic()
        slot.timeout = stopwatch.timeout = consumer.timeout
        slot.progress = Progress.RUNNING
        stopwatch.interruption, task.has_committed = None, False
        return not (self._header.is_retired or task.is_abandoned)

    def _open(self, item: Item) -> bool:
        """Give the item its envelope, or else fail it."""
        if item.envelope is None:
            row = item.row
            try:
                payload = registry.event_types[row.name]._codec.decode(row.payload)
                actor = actor_id(row.actor_id)
            except Exception as error:
                item.failures, item.todo = (*item.failures, failure_from(error)), ()
                return False
            created_at = datetime.fromtimestamp(row.created, self._zone)
            item.envelope = Envelope(row.id, row.workspace, actor, row.scope, created_at, payload)
        return True

    def _call(
        self, task: Task, calls: CallTransactions, items: Sequence[Item], argument: Any
    ) -> Failure | None:
        """Call the items' next consumer, and commit. Return why that failed, if it did."""
        consumer, stopwatch = items[0].todo[0], task.stopwatch
        try:
            calls.begin()
            # In a copy, so that a language or a time zone that it activates goes no further.
            variables = copy_context()
            if not consumer.batched:
                variables.run(running_event.set, argument)
            variables.run(consumer.function, argument)
            exit_if_forked(self._pid, None)
            seconds = monotonic() - stopwatch.started_at
            if seconds > stopwatch.timeout and (failure := judge(stopwatch, None)):
                calls.end(TransactionAborted)
                return failure
            if calls.has_something_to_commit():
                is_last = consumer.batched or task.is_in_last_call
                variables.run(calls.commit, items, is_last, partial(task.note_commit, items))
            else:
                for item in items:
                    item.succeed()
        except BaseException as error:
            return self._after_error(error, task, calls, items)

        timing = task.timings.setdefault(consumer.name, [0, 0])
        timing[0] += seconds
        timing[1] += len(items)
        return None

    def _after_error(
        self, error: BaseException, task: Task, calls: CallTransactions, items: Sequence[Item]
    ) -> Failure | None:
        exit_if_forked(self._pid, error)
        if type(error) is IsolationNotInForce and not calls.has_begun:
            raise error  # It is the login that is wrong, and no event.
        failure = None if task.has_committed else judge(task.stopwatch, error)
        with suppress(Error):
            calls.end(TransactionAborted)
        if issubclass(type(error), Error) and sqlstate(error) == LEASE_LOST:
            for item in items:
                item.interrupt()
            return None
        return failure
