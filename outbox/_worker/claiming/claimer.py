"""Fair claiming: each claim takes an equal share from the next few lanes."""

import json
from collections import Counter
from collections.abc import Callable
from itertools import starmap
from math import inf
from time import monotonic

from outbox._queue.rows import Row
from outbox._queue.tables import UNFLUSHED, Queue
from outbox._worker.claiming.cursors import Cursors
from outbox.models import State

# A claim looks at as many lanes as it expects to fill its limit from, within these bounds. It locks
# some of them until it commits, so the upper one also spares the server's table of locks.
FEWEST_LANES, MOST_LANES = 25, 500
LAST_CHARACTER = "\U0010ffff"  # Not printable, so it is in no name.

# Says how many more rows of a lane the caller can take.
Appetite = Callable[[str], float]


class Claimer:
    """Goes round the lanes that have rows in one state, a page of lanes to each transaction."""

    # If a crash of the server loses a claim of events, the fence refuses what was done under it.
    tuning = UNFLUSHED

    def __init__(self, queue: Queue, state: State = State.READY, prefix: str = "") -> None:
        """With `prefix`, it serves only the lanes whose names start so."""
        self.queue = queue
        self.state = state
        self.condition = "true"  # SQL that a row must also meet.
        self.favoured: list[str] = []  # Lanes that need not wait for their place in the round.
        self.cursors = Cursors()
        self.is_exhaustive = False  # Rescan before giving an empty answer, whatever that costs.
        self.is_contended = False  # There may be rows that it could not get at, so look again soon.
        self.throttled_for = inf  # Seconds until a rate limit lets the next row start.
        self._prefix = prefix
        self._top = self._before = prefix + LAST_CHARACTER
        self._rows_a_lane = inf
        self._is_busy = False

    def claim(self, lease: int, limit: int, appetite: Appetite = lambda lane: inf) -> list[Row]:
        """Lease up to `limit` rows. An empty answer means that no lane had one to give."""
        self.is_contended, self.throttled_for = False, inf
        while True:
            is_whole_round = self._before == self._top
            rescan = is_whole_round and self._wants_rescan()
            if is_whole_round:
                self.cursors.begin_round(rescan=rescan)
            rows = self._finish_round(lease, limit, appetite)
            self._is_busy = bool(rows)
            if rows or rescan or (is_whole_round and not self._wants_rescan()):
                return rows

    def open_lanes(self, lanes: list[str]) -> list[str]:
        """Return those that may give a row, as far as can be told without a lock."""
        return lanes

    def room_in(self, lanes: list[str]) -> dict[str, float]:
        """Return how many rows each lane may give, leaving out those that may give none."""
        return dict.fromkeys(lanes, inf)

    def continue_before(self, lane: str) -> str:
        return lane

    def after_claim(self, rows: list[Row]) -> list[Row]:
        return rows

    def _wants_rescan(self) -> bool:
        must = self.is_exhaustive and not self._is_busy
        return must or self.cursors.rescan_is_due(busy=self._is_busy)

    def _finish_round(self, lease: int, limit: int, appetite: Appetite) -> list[Row]:
        while True:
            with self.queue.transaction(**self.tuning):
                started = monotonic()
                lanes, shares = self._next_shares(limit, appetite)
                rows = self._take(lease, shares) if shares else []
                self.cursors.spend(monotonic() - started, len(lanes), len(rows))
                # A little over, so that the page shrinks again while each lane gives its share.
                self._rows_a_lane = 1.1 * len(rows) / len(lanes) if lanes else inf
                rows = self.after_claim(rows)
            if self._before == self._top:
                self.cursors.end_round()
            if rows or self._before == self._top:
                return rows

    def _next_shares(self, limit: int, appetite: Appetite) -> tuple[list[str], dict[str, int]]:
        page = int(min(max(FEWEST_LANES, limit / (self._rows_a_lane or 1e-9)), MOST_LANES))
        place = {"before": self._before, "prefix": self._prefix, "since": self.cursors.earliest}
        found = self.queue.fetch("next_lanes", place | {"limit": page}, state=self.state)
        lanes = [lane for (lane,) in found]
        candidates = dict.fromkeys([*self.favoured[: limit // 2], *lanes])
        wanted = self.open_lanes([lane for lane in candidates if appetite(lane) > 0])
        if len(wanted) > limit:
            del wanted[limit:]
            del lanes[lanes.index(wanted[-1]) + 1 :]
        is_last_page = len(lanes) == len(found) < page
        self._before = self._top if is_last_page else self.continue_before(lanes[-1])

        room = self.room_in(wanted) if wanted else {}
        for lane in set(lanes).difference(room):
            self.cursors.keep(lane)
        even_share = limit // len(room) if room else 0
        return lanes, {lane: int(min(room[lane], appetite(lane), even_share)) for lane in room}

    def _take(self, lease: int, shares: dict[str, int]) -> list[Row]:
        turns = [
            {"lane": lane, "share": share, "since": self.cursors.of(lane)}
            for lane, share in shares.items()
        ]
        params = {"lease": lease, "turns": json.dumps(turns)}
        found = self.queue.fetch("claim", params, state=self.state, claimable=self.claimable())
        rows = sorted(starmap(Row, found))

        taken = Counter([row.lane for row in rows])
        last_due = {row.lane: row.due for row in rows}
        for lane, share in shares.items():
            self.cursors.advance(lane, last_due.get(lane), has_more=taken[lane] == share)
        return rows

    def claimable(self) -> str:
        return self.condition
