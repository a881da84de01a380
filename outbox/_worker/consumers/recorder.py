"""Writes down what no call's own transaction has: calls that ran no SQL, and failures."""

import json
from collections import defaultdict
from collections.abc import Sequence

from outbox._queue.rows import Outcome, Row, failed, held
from outbox._queue.tables import Queue, fenced
from outbox._worker.consumers.items import Item, next_step
from outbox._worker.context import Context
from outbox._worker.unrecorded import RECORDING


def record_events(context: Context, ended: Sequence[Item]) -> None:
    queue = context.queue
    processed = [item.row for item in ended if item.is_finished]
    settled: list[Outcome] = []
    if len(processed) < len(ended):
        with queue.transaction(**RECORDING):
            unrecorded = [item for item in ended if not item.is_finished]
            finished, unfinished = _record_progress(queue, unrecorded)
            outcomes = [each for item in unfinished if (each := _outcome_of(item, queue))]
            settled = queue.settle(outcomes)
            queue.release([item.row for item in unfinished])
        processed += finished
    context.reporter.processed(queue, processed)
    context.reporter.settled(queue, settled)


def _record_progress(queue: Queue, items: list[Item]) -> tuple[list[Row], list[Item]]:
    """Return the rows that this finished, and the items whose leases have yet to be ended."""
    groups: defaultdict[tuple[tuple[str, ...], tuple[str, ...], bool], list[Item]]
    groups = defaultdict(list)
    for item in items:
        groups[item.recorded, item.done, item.is_complete].append(item)

    finished, unfinished = [], []
    for (was_done, done, is_complete), group in groups.items():
        rows, matched = [item.row for item in group], 0
        if is_complete or done != was_done:
            progress = {"was_done": json.dumps(was_done), "now_done": json.dumps(done)}
            step = {"next": next_step(is_complete)}
            [(matched,)] = queue.fetch("record_events", fenced(rows) | progress | step)
        if is_complete and matched == len(rows):
            finished += rows
        else:
            unfinished += group
    return finished, unfinished


def _outcome_of(item: Item, queue: Queue) -> Outcome | None:
    """None hands it back as it was."""
    if item.failures:
        return failed(item.row, item.failures, queue.retries_for(item.row.name))
    if item.plan.missing and not (item.todo or item.is_interrupted):
        return held(item.row, item.plan.missing)
    return None
