"""What claiming means for jobs: only those that this worker runs, within their lanes' limits."""

import json
from collections import Counter
from collections.abc import Collection
from math import inf

from outbox._queue import registry
from outbox._queue.needs import JobLane, Kind, Need
from outbox._queue.rows import Row
from outbox._queue.sql import query
from outbox._queue.tables import Queue
from outbox._worker.claiming.claimer import Claimer
from outbox._worker.claiming.coalescing import coalesce
from outbox._worker.selection import Selection
from outbox.models import State

# Seconds of a rate limit that a lane may save up, which covers the gaps between claims.
BURST = 0.1


class JobClaimer(Claimer):
    # This commit waits for the disk, and so does every earlier one, such as that of the consumer
    # which enqueued the job. Nothing leaves the database that a crash could take back.
    tuning: dict[str, str] = {}

    def __init__(
        self, queue: Queue, selection: Selection, names: Collection[str], state: State = State.READY
    ) -> None:
        super().__init__(queue, state, str(JobLane(min(names))) if len(names) == 1 else "")
        self.names = names
        self._selection = selection
        self._rate_limited: set[str] = set()

    def claimable(self) -> str:
        return f"{self.condition} AND {query('key_is_not_running')}"

    def open_lanes(self, lanes: list[str]) -> list[str]:
        ours = [lane for lane in lanes if self._runs(JobLane.parse(lane).job)]
        if not (limited := _with_limits(ours)):
            return ours
        closed = dict(self.queue.fetch("rate_limited_lanes", {"lanes": json.dumps(limited)}))
        self.throttled_for = min([self.throttled_for, *closed.values()])
        return [lane for lane in ours if lane not in closed]

    def room_in(self, lanes: list[str]) -> dict[str, float]:
        """Lock first, then count in a new statement, which sees the last holder's claim."""
        self._rate_limited.clear()
        locked = [lane for (lane,) in self.queue.fetch("lock_lanes", {"lanes": json.dumps(lanes)})]
        self.is_contended |= len(locked) < len(lanes)
        room = dict.fromkeys(locked, inf)
        if limited := _with_limits(locked):
            params = {"lanes": json.dumps(limited), "burst": BURST}
            room |= {row[0]: self._room(*row) for row in self.queue.fetch("lane_limits", params)}
        return {lane: free for lane, free in room.items() if free > 0}

    def continue_before(self, lane: str) -> str:
        """Jump over the lanes of a job that is paused or not run here, however many they are."""
        job = JobLane.parse(lane).job
        return lane if self._runs(job) else str(JobLane(job))

    def after_claim(self, rows: list[Row]) -> list[Row]:
        to_run = coalesce(self.queue, rows)
        if started := Counter(row.lane for row in to_run if row.lane in self._rate_limited):
            self.queue.execute("spend_allowance", {"started": json.dumps(started), "burst": BURST})
        self.is_contended |= bool(rows) and not to_run
        return to_run

    def _runs(self, name: str) -> bool:
        return name in self.names and self._selection.provides(Need(Kind.JOB, name))

    def _room(
        self, lane: str, running: int, concurrency: int | None, interval: float | None, slack: float
    ) -> int:
        free = (concurrency or registry.jobs[JobLane.parse(lane).job].lane_limit or 0) - running
        if not interval:
            return free
        self._rate_limited.add(lane)
        if slack < 0:
            self.throttled_for = min(self.throttled_for, -slack)
            return 0
        return min(free, int(slack / interval) + 1)


def _with_limits(lanes: list[str]) -> list[str]:
    return [lane for lane in lanes if registry.jobs[JobLane.parse(lane).job].lane_limit]
