"""Fair claiming: each batch takes an equal share from the next few lanes."""

import json
from collections import Counter
from math import inf
from time import monotonic

from outbox.models import State
from outbox.worker.queue import Queue
from outbox.worker.rows import Row

# A claim looks at as many lanes as it expects to fill its batch from, within these bounds.
FEWEST_LANES, MOST_LANES = 100, 500
LAST_CHARACTER = "\U0010ffff"  # Not printable, so it is in no name.
RESCAN_EVERY = 1.0


class Rota:
    """Goes round the lanes that have rows in one state. Call it inside `queue.transaction()`."""

    claimable = "true"

    def __init__(self, queue: Queue, state: State, prefix: str = "") -> None:
        """With `prefix`, it serves only the lanes whose names start so."""
        self.prefix = prefix
        self._top = prefix + LAST_CHARACTER
        self.queue = queue
        self.state = state
        # There may be rows that this claim could not get at, so look again soon.
        self.contended = False
        self.throttled_for = inf  # Seconds until a rate limit lets the next row start.
        self._before = self._top
        self._rows_a_lane = inf
        # Where each busy lane's last claim ended. Starting there skips the index entries of
        # processed rows. A row that commits late lands behind it, so they are often forgotten.
        self._floors: dict[str, float] = {}
        self._rescan_at = 0.0

    def claim(self, worker: int, limit: int) -> list[Row]:
        """Lease up to `limit` rows. An empty answer means that no lane has one to give."""
        self.contended, self.throttled_for = False, inf
        if monotonic() > self._rescan_at:
            self._floors.clear()
            self._rescan_at = monotonic() + RESCAN_EVERY
        while True:
            thorough = self._before == self._top and not self._floors
            if rows := self._finish_round(worker, limit):
                return rows
            if thorough:
                return []
            self._floors.clear()

    def room_in(self, lanes: list[str], limit: int) -> dict[str, int]:
        """Return how many rows each lane may give, leaving out those that may give none."""
        return dict.fromkeys(lanes, limit)

    def _finish_round(self, worker: int, limit: int) -> list[Row]:
        most_lanes = int(min(max(FEWEST_LANES, limit / self._rows_a_lane), MOST_LANES))
        while True:
            params = {"before": self._before, "prefix": self.prefix, "limit": most_lanes}
            lanes = [lane for (lane,) in self.queue.fetch("next_lanes", params, state=self.state)]
            room = self.room_in(lanes, limit) if lanes else {}
            served = list(room)[:limit]
            if len(served) < len(room):
                self._before = served[-1]
            else:
                self._before = lanes[-1] if len(lanes) == most_lanes else self._top
            shares = {lane: min(room[lane], limit // len(served)) for lane in served}
            rows = self._take(worker, shares) if shares else []
            if rows or self._before == self._top:
                return rows

    def _take(self, worker: int, shares: dict[str, int]) -> list[Row]:
        turns = [
            {"lane": lane, "share": share, "floor": self._floors.pop(lane, 0)}
            for lane, share in shares.items()
        ]
        params = {"worker": worker, "turns": json.dumps(turns)}
        found = self.queue.fetch("claim", params, state=self.state, claimable=self.claimable)
        rows = sorted([Row(*columns) for columns in found])

        # A little over, so that the number of lanes shrinks again while they all give their share.
        self._rows_a_lane = 1.1 * len(rows) / len(shares) or inf
        taken = Counter([row.lane for row in rows])
        last_due = {row.lane: row.due for row in rows}
        for lane, count in taken.items():
            if count == shares[lane]:
                self._floors[lane] = last_due[lane] - 1e-6
        return rows
