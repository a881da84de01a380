"""Makes rows ready: scheduled ones that are due, and held ones whose need this worker meets."""

from contextlib import suppress
from datetime import UTC, datetime
from time import monotonic
from typing import Any

from outbox._queue import registry, sql
from outbox._queue.needs import Kind, Need
from outbox._queue.tables import Queue
from outbox._worker.claiming.claimer import LAST_CHARACTER
from outbox._worker.selection import Selection
from outbox.errors import PayloadError
from outbox.models import State

BATCH = 1000
PAYLOADS = 50
# Thousands of workspaces may be paused, so their rows are looked at only for this long after the
# pauses change, which covers workers that learn of it late, and otherwise once a minute.
AFTER_PAUSES_CHANGE, WORKSPACES_EVERY = 3.0, 60.0


class Scheduler:
    def __init__(self, queue: Queue, selection: Selection) -> None:
        self.queue = queue
        self.has_more = False
        self._selection = selection
        self._workspaces_due_at = 0.0
        self._read_up_to: dict[Need, dict[str, Any]] = {}

    def make_ready(self) -> int:
        """Do one batch of each kind, and return how many rows that was."""
        self.has_more = False
        with self.queue.transaction():
            count = self._make_ready(State.SCHEDULED, "")
            if self.has_more:
                # From both ends, so that a row which has just come due waits behind no flood.
                count += self._make_ready(State.SCHEDULED, "", "DESC")
            for need in self._needs():
                if need.kind == Kind.READER and need.name in self._selection.jobs:
                    count += self._make_readable_ready(need)
                elif self._selection.provides(need):
                    count += self._make_ready(State.HELD, str(need))
        return count

    def _needs(self) -> list[Need]:
        now, before = monotonic(), str(Kind.WORKSPACE)
        has_changed = now - self._selection.pauses_changed_at < AFTER_PAUSES_CHANGE
        if has_changed or now >= self._workspaces_due_at:
            before, self._workspaces_due_at = LAST_CHARACTER, now + WORKSPACES_EVERY
        return [Need.parse(text) for (text,) in self.queue.fetch("held_for", {"before": before})]

    def _make_ready(self, state: State, waits_for: str, direction: str = "") -> int:
        params = {"waits_for": waits_for, "limit": BATCH}
        count = self.queue.execute("make_ready", params, state=state, direction=direction)
        if count == BATCH:
            self.has_more = True
            self._workspaces_due_at = 0.0 if state == State.HELD else self._workspaces_due_at
        return count

    def _make_readable_ready(self, need: Need) -> int:
        """Try each held job's arguments once, on this release's code."""
        after = self._read_up_to.get(need, {"due_at": datetime.fromtimestamp(0, UTC), "id": 0})
        found = self.queue.fetch(
            "held_payloads", after | {"waits_for": str(need), "limit": PAYLOADS}
        )
        readable = []
        for row_id, payload, due_at in found:
            self._read_up_to[need] = {"due_at": due_at, "id": row_id}
            with suppress(PayloadError):
                registry.jobs[need.name].codec.decode(payload)
                readable.append(row_id)
        self.has_more |= len(found) == PAYLOADS
        return self.queue.execute("make_held_jobs_ready", {"ids": sql.id_array(readable)})
