"""What claiming means for jobs: only those that this worker runs, within their lanes' limits."""

import json

from outbox import registry
from outbox.models import State
from outbox.sql import query
from outbox.worker.queue import Queue
from outbox.worker.rota import Rota
from outbox.worker.rows import Row
from outbox.worker.selection import Selection
from outbox.worker.twins import collapse_twins


class JobRota(Rota):
    claimable = query("no_twin_is_running")

    def __init__(self, queue: Queue, state: State, selection: Selection) -> None:
        super().__init__(queue, state)
        self.selection = selection

    def claim(self, worker: int, limit: int) -> list[Row]:
        claimed = super().claim(worker, limit)
        rows = collapse_twins(self.queue, claimed)
        self.contended |= bool(claimed) and not rows
        return rows

    def room_in(self, lanes: list[str], limit: int) -> dict[str, int]:
        """Lock first, then count in a new statement, which sees the last holder's claim."""
        ours = [lane for lane in lanes if self.selection.provides(f"job {_job_name(lane)}")]
        if not ours:
            return {}
        locked = [lane for (lane,) in self.queue.fetch("lock_lanes", {"lanes": json.dumps(ours)})]
        self.contended |= len(locked) < len(ours)

        room = dict.fromkeys(locked, limit)
        limits = {
            lane: cap for lane in locked if (cap := registry.jobs[_job_name(lane)].lane_limit)
        }
        if limits:
            counts = self.queue.fetch("count_running", {"lanes": json.dumps(list(limits))})
            room |= {lane: limits[lane] - running for lane, running in counts}
        return {lane: free for lane, free in room.items() if free > 0}


def _job_name(lane: str) -> str:
    return lane.partition(" ")[0]
