"""What claiming means for jobs: only those that this worker runs, within their lanes' limits."""

import json
from collections import Counter
from collections.abc import Collection

from outbox import registry
from outbox.models import State
from outbox.sql import query
from outbox.worker.queue import Queue
from outbox.worker.rota import Rota
from outbox.worker.rows import Row
from outbox.worker.selection import Selection
from outbox.worker.twins import collapse_twins

# Seconds of a rate limit that a lane may save up, which covers the gaps between claims.
BURST = 0.1


class JobRota(Rota):
    claimable = query("no_twin_is_running")

    def __init__(
        self, queue: Queue, state: State, selection: Selection, names: Collection[str]
    ) -> None:
        super().__init__(queue, state, f"{min(names)} " if len(names) == 1 else "")
        self.names = names
        self.selection = selection
        self._rate_limited: set[str] = set()

    def claim(self, worker: int, limit: int) -> list[Row]:
        self._rate_limited.clear()
        claimed = super().claim(worker, limit)
        rows = collapse_twins(self.queue, claimed)
        if started := Counter(row.lane for row in rows if row.lane in self._rate_limited):
            self.queue.execute("spend_allowance", {"started": json.dumps(started), "burst": BURST})
        self.contended |= bool(claimed) and not rows
        return rows

    def room_in(self, lanes: list[str], limit: int) -> dict[str, int]:
        """Lock first, then count in a new statement, which sees the last holder's claim."""
        ours = [lane for lane in lanes if self._runs(_job_name(lane))]
        if not ours:
            return {}
        locked = [lane for (lane,) in self.queue.fetch("lock_lanes", {"lanes": json.dumps(ours)})]
        self.contended |= len(locked) < len(ours)

        room = dict.fromkeys(locked, limit)
        if limited := [lane for lane in locked if registry.jobs[_job_name(lane)].lane_limit]:
            params = {"lanes": json.dumps(limited), "burst": BURST}
            room |= {row[0]: self._room(*row) for row in self.queue.fetch("lane_limits", params)}
        return {lane: free for lane, free in room.items() if free > 0}

    def _runs(self, name: str) -> bool:
        return name in self.names and self.selection.provides(f"job {name}")

    def _room(
        self, lane: str, running: int, concurrency: int | None, interval: float | None, slack: float
    ) -> int:
        free = (concurrency or registry.jobs[_job_name(lane)].lane_limit or 0) - running
        if not interval:
            return free
        self._rate_limited.add(lane)
        if slack < 0:
            self.throttled_for = min(self.throttled_for, -slack)
            return 0
        return min(free, int(slack / interval) + 1)


def _job_name(lane: str) -> str:
    return lane.partition(" ")[0]
