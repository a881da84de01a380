"""What is left to do for a claimed event, as far as this worker can tell."""

import json
from typing import NamedTuple

from outbox._queue import registry
from outbox._queue.needs import Kind, Need
from outbox._worker.selection import Selection
from outbox.consumers import Consumer


class Plan(NamedTuple):
    done: tuple[str, ...]
    todo: tuple[Consumer, ...]
    missing: Need | None  # The first thing that the event needs and this worker does not provide.


def plan_for(
    event_type: str, expected: str, done: str, replayed: bool, selection: Selection
) -> Plan:
    """An event needs the consumers that its publisher knew of, and those that this worker does."""
    finished = tuple(json.loads(done))
    if not selection.provides(need := Need(Kind.TYPE, event_type)):
        return Plan(finished, (), need)

    known = {consumer.name: consumer for consumer in registry.consumers_of(event_type)}
    todo, missing = [], []
    for name in dict.fromkeys([*([] if replayed else known), *json.loads(expected)]):
        if name in finished:
            continue
        if not selection.provides(need := Need(Kind.CONSUMER, name, event_type)):
            missing.append(need)
        elif name in known:  # Otherwise it has been retired.
            todo.append(known[name])
    missing.sort(key=lambda need: need.pause in selection.paused)  # Those can wait.
    return Plan(finished, tuple(todo), missing[0] if missing else None)
