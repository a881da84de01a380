"""One transaction in which consumers run and their progress is recorded."""

import json
from collections import defaultdict
from collections.abc import Sequence
from contextvars import copy_context
from dataclasses import dataclass
from functools import partial
from itertools import groupby
from time import monotonic
from typing import Any, NamedTuple

from django.db import connections

from outbox.capabilities import WORK
from outbox.consumers import Consumer, Envelope
from outbox.running import running_event
from outbox.worker.crew import Crew
from outbox.worker.failures import Failure, is_outage
from outbox.worker.journal import logger
from outbox.worker.plans import Plan
from outbox.worker.queue import PLANNER, Queue, frozen_worker_guard
from outbox.worker.rows import Row
from tenancy._database.blocks import Block, is_doomed
from tenancy._database.commit_hooks import Hook, Origin, run_from, wrap_hooks
from tenancy._database.context import Context, milliseconds
from tenancy.errors import IsolationNotInForce, TransactionAborted
from tenancy.transaction import current_workspaces, unit_of_work

# After this many seconds with one consumer, the rest of the batch goes back to its lanes.
SLICE = 1.0


class LeaseLost(Exception):
    """An event of the batch is no longer this worker's, so nothing done for it may commit."""


@dataclass(slots=True, eq=False)
class Item:
    """A claimed event, and how far it has got."""

    row: Row
    plan: Plan
    done: tuple[str, ...]
    envelope: Envelope[Any] | None = None
    failures: tuple[Failure, ...] = ()
    skipped: bool = False  # A consumer never got to it, so the later ones must wait too.
    conflict: Failure | None = None
    finished: bool = False

    def has_failed(self, consumer: Consumer) -> bool:
        return any(failure.consumer == consumer.name for failure in self.failures)

    def is_done_here(self, done: tuple[str, ...]) -> bool:
        return len(done) == len(self.plan.done) + len(self.plan.todo)


Progress = dict[Item, tuple[str, ...]]


class Step(NamedTuple):
    consumer: Consumer
    items: Sequence[Item]


class Rollback(NamedTuple):
    error: BaseException
    step: Step | None  # The narrowest part of the work that is known to hold the cause.


@dataclass(slots=True)
class Call:
    """The consumer that is running now. The supervisor reads this from its own thread."""

    consumer: Consumer
    items: Sequence[Item]
    started_at: float


class Consuming:
    def __init__(self, crew: Crew, queue: Queue) -> None:
        self.crew = crew
        self.queue = queue
        self.connection = connections[crew.database]
        self.call: Call | None = None

    def commit(self, steps: Sequence[Step], idle: Sequence[Item]) -> Rollback | None:
        """Run the steps and commit. `idle` events need no consumer, and are only finished."""
        workspaces = frozenset([item.row.workspace for step in steps for item in step.items])
        timeout = max((step.consumer.timeout for step in steps), default=30)
        tuning = frozen_worker_guard() | {"statement_timeout": milliseconds(timeout)}
        progress = {item: item.done for item in idle}
        try:
            with Block(self.crew.database, lambda *_: Context(workspaces), tuning):
                self._run_all(steps, progress)
                with WORK(tuning=PLANNER):
                    finished = self._record(progress)
        except BaseException as error:
            if isinstance(error, LeaseLost | IsolationNotInForce) or is_outage(error):
                raise
            only_step = steps[0] if len(steps) == 1 else None
            return Rollback(
                error, Step(call.consumer, call.items) if (call := self.call) else only_step
            )
        finally:
            self.call = None

        for item, done in progress.items():
            item.done = done
        for item in finished:
            item.finished = True
        self.crew.journal.processed(self.queue, [item.row for item in finished])
        return None

    def _run_all(self, steps: Sequence[Step], progress: Progress) -> None:
        for step in steps:
            name, started_at = step.consumer.name, monotonic()
            if handled := self._run(step):
                timing = (name, monotonic() - started_at, len(handled))
                self.crew.journal.tallies.time("event", [timing])
            for item in handled:
                progress[item] = (*progress.get(item, item.done), name)
        self.call = None

    def _run(self, step: Step) -> list[Item]:
        """Return the items that the consumer handled."""
        consumer = step.consumer
        items = [item for item in step.items if not item.skipped]
        if consumer.batched and items:
            with unit_of_work(item.row.workspace for item in items):
                self._call(consumer, items, [item.envelope for item in items], None)
            return items

        count, until = 0, monotonic() + SLICE
        for workspace, group in groupby(items, lambda item: item.row.workspace):
            with unit_of_work(workspace):
                for item in group:
                    count += 1
                    if self._call(consumer, (item,), item.envelope, item.envelope) > until:
                        for later in items[count:]:
                            later.skipped = True
                        return items[:count]
        return items

    def _call(
        self, consumer: Consumer, items: Sequence[Item], argument: Any, event: Envelope[Any] | None
    ) -> float:
        connection = self.connection
        depth, started_at = len(connection.atomic_blocks), monotonic()
        self.call = Call(consumer, items, started_at)
        # In a copy, so that a language or a time zone that it activates goes no further.
        context = copy_context()
        context.run(running_event.set, event)
        hooks = len(connection.run_on_commit)
        context.run(consumer.function, argument)
        if len(connection.run_on_commit) > hooks:
            origin = Origin(connection.alias, current_workspaces(connection.alias))
            wrap_hooks(connection, hooks, partial(_run_contained, self.call, origin))

        ended_at = monotonic()
        if ended_at - started_at > consumer.timeout:
            raise TimeoutError(f"It ran for longer than its timeout of {consumer.timeout:g} s.")
        if is_doomed(connection) or len(connection.atomic_blocks) != depth:
            if connection.connection.closed:
                connection.cursor()  # Raises the outage that the consumer swallowed.
            raise TransactionAborted(
                "The consumer swallowed a database error, or left a transaction open. Wrap a "
                "statement that may fail in its own transaction.atomic()."
            )
        return ended_at

    def _record(self, progress: Progress) -> list[Item]:
        """Write down which consumers are done, and return the events that need nothing more."""
        groups = defaultdict(list)
        for item, done in progress.items():
            groups[done, not item.plan.waits_for and item.is_done_here(done)].append(item)

        finished = []
        for (done, complete), items in groups.items():
            rows = [item.row for item in items]
            if complete:
                ours = self.queue.finish(rows, done)
                finished += items
            else:
                ours = self.queue.update_leased("record_progress", rows, {"done": json.dumps(done)})
            if ours < len(rows):
                raise LeaseLost
        return finished


def _run_contained(call: Call, origin: Origin, hook: Hook) -> None:
    """Django drops every later commit hook when one raises, and those are other tenants'."""
    try:
        run_from(origin, hook)
    except BaseException as error:
        row = call.items[0].row
        logger.error(
            "event=%d workspace=%s consumer=%s error=%s in an on_commit hook",
            *(row.id, row.workspace, call.consumer.name, type(error).__name__),
        )
