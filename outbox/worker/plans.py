"""What is left to do for a claimed event, as far as this worker can tell."""

import json
from typing import NamedTuple

from outbox import registry
from outbox.consumers import Consumer
from outbox.worker.selection import Selection, pause_for


class Plan(NamedTuple):
    done: tuple[str, ...]
    todo: tuple[Consumer, ...]
    waits_for: str  # The first thing that the event needs and this worker does not provide.


def plan_for(
    event_type: str, expected: str, done: str, replayed: bool, selection: Selection
) -> Plan:
    """An event needs the consumers that its publisher knew of, and those that this worker does."""
    finished = tuple(json.loads(done))
    if not selection.provides(f"type {event_type}"):
        return Plan(finished, (), f"type {event_type}")

    known = {consumer.name: consumer for consumer in registry.consumers_of(event_type)}
    todo, missing = [], []
    for name in dict.fromkeys([*([] if replayed else known), *json.loads(expected)]):
        need = f"consumer {name} of {event_type}"
        if name in finished:
            continue
        if not selection.provides(need):
            missing.append(need)
        elif name in known:  # Otherwise it has been retired.
            todo.append(known[name])
    missing.sort(key=lambda need: pause_for(need) in selection.paused)  # Those can wait.
    return Plan(finished, tuple(todo), missing[0] if missing else "")
