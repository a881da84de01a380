"""Run the consumers of one claimed batch, and find out which events are to blame if they fail.

Usually one transaction does it all: every consumer's writes, and marking the events processed.
"""

from collections.abc import Sequence
from datetime import datetime
from time import monotonic

from outbox import registry
from outbox.actors import actor_id
from outbox.consumers import Consumer, Envelope
from outbox.worker.consuming import SLICE, Consuming, Item, LeaseLost, Step
from outbox.worker.crew import Crew
from outbox.worker.failures import failure_from, is_conflict
from outbox.worker.plans import Plan, plan_for
from outbox.worker.queue import Queue
from outbox.worker.rows import Outcome, Row, failed, held, set_back

CONFLICT_RETRIES = 3


class Batch:
    def __init__(self, crew: Crew, queue: Queue, rows: Sequence[Row]) -> None:
        self.crew = crew
        self.queue = queue
        self.rows = rows
        self.consuming = Consuming(crew, queue)

    def run(self) -> list[Outcome]:
        """Return what is to become of the events that were not finished. An outage raises."""
        items = self._open()
        if not items:
            return []
        readable = [item for item in items if item.envelope]
        steps = [
            Step(consumer, todo)
            for consumer in registry.consumers.values()
            if (todo := [item for item in readable if consumer in item.plan.todo])
        ]
        idle = [item for item in readable if not item.plan.todo]
        try:
            if not self._try(steps, idle):
                for step in steps:
                    self._narrow(step)
                if idle:
                    self._try([], idle)
        except LeaseLost:
            pass  # Rolled back. Whatever is still ours goes back to be claimed afresh.
        return [self._outcome(item) for item in items if not item.finished]

    def _open(self) -> list[Item]:
        plans: dict[tuple[str, str, str, bool], Plan] = {}
        items, zone = [], self.consuming.connection.timezone
        for row in self.rows:
            shape = (row.name, row.consumers, row.done, row.replayed)
            plan = plans.get(shape)
            if plan is None:
                plan = plans[shape] = plan_for(*shape, self.crew.selection)
            item = Item(row, plan, plan.done)
            items.append(item)
            if event_type := registry.event_types.get(row.name):
                try:
                    payload = event_type._codec.decode(row.payload)
                    actor = actor_id(row.actor_id)
                except Exception as error:
                    item.failures += (failure_from(error),)
                else:
                    created_at = datetime.fromtimestamp(row.created, zone)
                    item.envelope = Envelope(
                        row.id, row.workspace, actor, row.scope, created_at, payload
                    )
        return items

    def _try(self, steps: Sequence[Step], idle: Sequence[Item] = ()) -> bool:
        """Commit the steps, or else blame an event if it is clear which one failed."""
        for _ in range(CONFLICT_RETRIES):
            rollback = self.consuming.commit(steps, idle)
            if rollback is None:
                return True
            if not is_conflict(rollback.error):
                break
        assert rollback is not None
        if rollback.step and len(rollback.step.items) == 1:
            self._blame(rollback.step.consumer, rollback.step.items[0], rollback.error)
        return False

    def _blame(self, consumer: Consumer, item: Item, error: BaseException) -> None:
        if is_conflict(error):
            item.conflict, item.skipped = failure_from(error, consumer.name), True
        else:
            item.failures += (failure_from(error, consumer.name),)

    def _narrow(self, step: Step) -> None:
        """Give one consumer its events in ever smaller transactions, until each has an answer."""
        consumer = step.consumer
        parts = [step.items]
        answered, until = False, monotonic() + SLICE
        while parts:
            part = [item for item in parts.pop() if not item.skipped]
            if self.crew.stopping.is_set() or (answered and monotonic() > until):
                for item in part:
                    item.skipped = not item.has_failed(consumer)
            elif any(item.has_failed(consumer) for item in part):
                blamed = next(i for i, item in enumerate(part) if item.has_failed(consumer))
                parts += [part[blamed + 1 :], part[:blamed]]
                answered = True
            elif part and self._try([Step(consumer, part)]):
                answered = True
            elif any(item.skipped or item.has_failed(consumer) for item in part):
                parts.append(part)
            elif len(part) > 1:
                parts += [part[len(part) // 2 :], part[: len(part) // 2]]

    def _outcome(self, item: Item) -> Outcome:
        if item.failures:
            return failed(item.row, item.failures, self.queue.retries_for(item.row.name))
        if item.conflict:
            return set_back(item.row, item.conflict, self.queue.retries_for(item.row.name))
        if item.plan.waits_for and item.is_done_here(item.done):
            return held(item.row, item.plan.waits_for)
        return self.queue.released(item.row)
