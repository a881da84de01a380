"""Claims groups of quarantined rows, each for an isolated process."""

from time import monotonic

from outbox._queue.rows import Row
from outbox._queue.tables import Queue
from outbox._worker.claiming.claimer import Claimer
from outbox._worker.claiming.job_claimer import JobClaimer
from outbox._worker.context import Options
from outbox._worker.maintenance.rescuer import group_size
from outbox.models import State

MOST_ISOLATED = 4
SUSPECT_LANE_FOR = 60.0


class Quarantine:
    def __init__(self, options: Options) -> None:
        self._claimers = {noun: _claimer_for(noun, options) for noun in options.selection.nouns}
        self._suspect_lanes: dict[str, dict[int, float]] = {noun: {} for noun in self._claimers}

    def has_rows(self, noun: str) -> bool:
        queue = self._claimers[noun].queue
        with queue.transaction():
            return bool(queue.fetch("any_quarantined", {}))

    def claim_group(self, noun: str, lease: int) -> list[Row]:
        """Lease the next row, and as many that have been near as many crashes as may join it."""
        claimer = self._claimers[noun]
        claimer.condition = "true"
        rows = claimer.claim(lease, 1)
        if rows and (size := group_size(rows[0].crashes)) > 1:
            claimer.condition = f"crashes = {rows[0].crashes:d}"
            while len(rows) < size and (more := claimer.claim(lease, size - len(rows))):
                rows += more
        return rows

    def suspect(self, noun: str, lane: int | None) -> None:
        """Keep a lane out of ordinary processes, or its bad rows would crash one after another."""
        if lane is not None:
            self._suspect_lanes[noun][lane] = monotonic()

    def suspect_lanes(self, noun: str) -> dict[int, float]:
        """Return until when each is to be isolated."""
        lanes, now = self._suspect_lanes[noun], monotonic()
        self._suspect_lanes[noun] = {
            k: at for k, at in lanes.items() if now - at < SUSPECT_LANE_FOR
        }
        return {lane: at + SUSPECT_LANE_FOR for lane, at in self._suspect_lanes[noun].items()}


def _claimer_for(noun: str, options: Options) -> Claimer:
    queue, selection = Queue(noun, options.database), options.selection
    if noun == "event":
        claimer = Claimer(queue, State.QUARANTINED)
    else:
        claimer = JobClaimer(queue, selection, selection.jobs, State.QUARANTINED)
    claimer.is_exhaustive = True
    return claimer
