"""Which event types, consumers and jobs one worker will run.

A row's needs are short phrases, which are stored when it has to wait for one: "type note.added",
"consumer search.index of note.added", "job billing.send_receipt", "workspace 7".
"""

from collections.abc import Sequence
from fnmatch import fnmatchcase

from outbox import registry
from outbox.models import Pause


class Selection:
    """A pattern is `events`, `jobs`, or a consumer's or a job's name, which may hold `*`."""

    def __init__(self, only: Sequence[str] = (), skip: Sequence[str] = ()) -> None:
        only = only or ["events", "jobs"]
        _require_known([*only, *skip])

        def chosen(group: str, name: str) -> bool:
            def matches(patterns: Sequence[str]) -> bool:
                return group in patterns or any(fnmatchcase(name, each) for each in patterns)

            return matches(only) and not matches(skip)

        consumers = [each for name, each in registry.consumers.items() if chosen("events", name)]
        jobs = [name for name in registry.jobs if chosen("jobs", name)]
        self.events = bool(consumers) or ("events" in only and "events" not in skip)
        self.jobs = bool(jobs)
        self.paused: set[str] = set()
        self.handles = {f"job {name}" for name in jobs}
        if self.events:
            self.handles |= {f"type {name}" for name in registry.event_types}
            self.handles |= {f"consumer {c.name} of {name}" for c in consumers for name in c.types}
            self.handles |= {f"consumer {name} of {of}" for name, of in registry.retired}

    def provides(self, need: str) -> bool:
        can = need in self.handles or need.startswith("workspace ")
        return can and pause_for(need) not in self.paused

    def read_pauses(self, database: str) -> None:
        self.paused = {str(pause) for pause in Pause.objects.using(database)}


def pause_for(need: str) -> str:
    """Return the words of the pause that would hold back a row with this need."""
    return need.partition(" of ")[0] if need.startswith("consumer ") else need


def _require_known(patterns: Sequence[str]) -> None:
    known = ["events", "jobs", *sorted({*registry.consumers, *registry.jobs})]
    for pattern in patterns:
        if not any(fnmatchcase(name, pattern) for name in known):
            raise ValueError(
                f"No consumer or job is called {pattern!r}. Choose from: {', '.join(known)}."
            )
