"""Fair claiming: each batch takes an equal share from the next few lanes."""

import json
from collections import Counter
from itertools import starmap
from math import inf
from time import monotonic

from outbox.models import State
from outbox.worker.bookmarks import Bookmarks
from outbox.worker.queue import Queue
from outbox.worker.rows import Row

# A claim looks at as many lanes as it expects to fill its batch from, within these bounds.
FEWEST_LANES, MOST_LANES = 100, 500
IN_TABLE_ORDER = {"enable_bitmapscan": "on", "enable_indexscan": "off"}
LAST_CHARACTER = "\U0010ffff"  # Not printable, so it is in no name.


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
        self.bookmarks = Bookmarks()
        self._busy = False
        # Rescan before giving an empty answer, whatever that costs.
        self.exhaustive = False

    def claim(self, worker: int, limit: int) -> list[Row]:
        """Lease up to `limit` rows. An empty answer means that no lane had one to give."""
        self.contended, self.throttled_for = False, inf
        while True:
            is_whole_round = self._before == self._top
            rescan = is_whole_round and self._wants_rescan()
            if is_whole_round:
                in_one_pass = rescan and self.bookmarks.rescans_are_slow
                if in_one_pass:
                    self._find_stragglers()
                self.bookmarks.begin_round(rescan=rescan and not in_one_pass)
            rows = self._finish_round(worker, limit)
            self._busy = bool(rows)
            if rows or rescan or (is_whole_round and not self._wants_rescan()):
                return rows

    def _wants_rescan(self) -> bool:
        must = self.exhaustive and not self._busy
        return must or self.bookmarks.rescan_is_due(busy=self._busy)

    def room_in(self, lanes: list[str], limit: int) -> dict[str, int]:
        """Return how many rows each lane may give, leaving out those that may give none."""
        return dict.fromkeys(lanes, limit)

    def _find_stragglers(self) -> None:
        started = monotonic()
        params = {"prefix": self.prefix, "top": self._top, "newest": self.bookmarks.newest}
        with self.queue.transaction(**IN_TABLE_ORDER):
            oldest = dict(self.queue.fetch("stragglers", params, state=self.state))
        self.bookmarks.rewind(oldest, monotonic() - started)

    def _finish_round(self, worker: int, limit: int) -> list[Row]:
        while True:
            started = monotonic()
            shares = self._next_shares(limit)
            rows = self._take(worker, shares) if shares else []
            self.bookmarks.spend(monotonic() - started, len(rows))
            if self._before == self._top:
                self.bookmarks.end_round()
            if rows or self._before == self._top:
                return rows

    def _next_shares(self, limit: int) -> dict[str, int]:
        most = int(min(max(FEWEST_LANES, limit / self._rows_a_lane), MOST_LANES))
        place = {"before": self._before, "prefix": self.prefix, "since": self.bookmarks.earliest()}
        found = self.queue.fetch("next_lanes", place | {"limit": most}, state=self.state)
        lanes = [lane for (lane,) in found]
        room = self.room_in(lanes, limit) if lanes else {}
        for lane in set(lanes).difference(room):
            self.bookmarks.keep(lane)
        served = list(room)[:limit]
        if len(served) < len(room):
            self._before = served[-1]
        else:
            self._before = lanes[-1] if len(lanes) == most else self._top
        return {lane: min(room[lane], limit // len(served)) for lane in served}

    def _take(self, worker: int, shares: dict[str, int]) -> list[Row]:
        turns = [
            {"lane": lane, "share": share, "since": self.bookmarks.of(lane)}
            for lane, share in shares.items()
        ]
        params = {"worker": worker, "turns": json.dumps(turns)}
        found = self.queue.fetch("claim", params, state=self.state, claimable=self.claimable)
        rows = sorted(starmap(Row, found))

        # A little over, so that the number of lanes shrinks again while they all give their share.
        self._rows_a_lane = 1.1 * len(rows) / len(shares) or inf
        taken = Counter([row.lane for row in rows])
        last_due = {row.lane: row.due for row in rows}
        for lane, share in shares.items():
            self.bookmarks.advance(lane, last_due.get(lane), has_more=taken[lane] == share)
        return rows
