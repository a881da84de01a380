"""Which event types, consumers and jobs one worker will run."""

from collections.abc import Sequence
from fnmatch import fnmatchcase
from math import inf
from time import monotonic

from outbox._queue import registry, sql
from outbox._queue.needs import Kind, Need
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
        self.jobs = [name for name in registry.jobs if chosen("jobs", name)]
        self.handles = {Need(Kind.JOB, name) for name in self.jobs}
        self.nouns = ["job"] if self.jobs else []
        if consumers or ("events" in only and "events" not in skip):
            self.nouns.insert(0, "event")
            pairs = {(each.name, of) for each in consumers for of in each.types} | registry.retired
            self.handles |= {Need(Kind.CONSUMER, name, of) for name, of in pairs}
            self.handles |= {Need(Kind.TYPE, name) for name in registry.event_types}

        self.paused: set[Need] = set()
        self.pauses_changed_at = -inf
        self._pauses_version: object = None

    def provides(self, need: Need) -> bool:
        can = need in self.handles or need.kind == Kind.WORKSPACE
        return can and need.pause not in self.paused

    def read_pauses(self, database: str) -> None:
        version = sql.fetch(database, sql.query("pauses_version"), {})
        if version != self._pauses_version:
            pauses = Pause.objects.using(database).values_list("kind", "name")
            self.paused = {Need(Kind(kind), name) for kind, name in pauses}
            self._pauses_version, self.pauses_changed_at = version, monotonic()


def _require_known(patterns: Sequence[str]) -> None:
    known = ["events", "jobs", *sorted({*registry.consumers, *registry.jobs})]
    for pattern in patterns:
        if not any(fnmatchcase(name, pattern) for name in known):
            raise ValueError(
                f"No consumer or job is called {pattern!r}. Choose from: {', '.join(known)}."
            )
