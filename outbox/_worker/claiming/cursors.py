"""Where a claim may start reading each lane.

Finished rows stay in the index until a vacuum, and while an old snapshot is open every scan has to
visit them. So claims start where they left off. A row can still turn up behind a cursor, as when
it commits late or is handed back, so a rescan from the very start comes as often as is affordable.
"""

from time import monotonic

LATE = 2.0  # Seconds between a row's insert and its commit, for which no rescan is needed.
WHILE_BUSY_EVERY = 1.0
REST_FACTOR = 10  # Rescans take a tenth of the time at most,
LONGEST_REST = 30.0  # until they take three seconds each.
ROW_SECONDS, LANE_SECONDS = 20e-6, 30e-6  # What a claim costs anyway.


class Cursors:
    """Times are due times, in seconds since the epoch."""

    def __init__(self) -> None:
        self.earliest = 0.0  # Of all lanes, when this round began.
        self._unfinished: dict[str, float] = {}  # Lanes that had more than they gave.
        self._others = 0.0
        self._newest = self._newest_before_round = 0.0
        self._rescan_cost: float | None = None  # So far, if this round is a rescan.
        self._affordable_at = 0.0

    def of(self, lane: str) -> float:
        return self._unfinished.get(lane, self._others)

    def keep(self, lane: str) -> None:
        self._unfinished[lane] = self.of(lane)

    def advance(self, lane: str, due: float | None, *, has_more: bool) -> None:
        self._newest = max(self._newest, due or 0)
        if due and has_more:
            self._unfinished[lane] = due - 1e-6
        else:
            self._unfinished.pop(lane, None)

    def rewind(self, lane: str, due: float) -> None:
        self._unfinished[lane] = min(self.of(lane), due - 1e-6)

    def rescan_is_due(self, *, busy: bool) -> bool:
        return monotonic() >= self._affordable_at + (WHILE_BUSY_EVERY if busy else 0)

    def expect_stragglers(self) -> None:
        self._affordable_at = 0.0

    def begin_round(self, *, rescan: bool) -> None:
        self._newest_before_round = self._newest
        if rescan:
            self._unfinished, self._others, self._rescan_cost = {}, 0.0, 0.0
        self.earliest = min([self._others, *self._unfinished.values()])

    def spend(self, seconds: float, lanes: int, rows: int) -> None:
        if self._rescan_cost is not None:
            self._rescan_cost += max(0, seconds - lanes * LANE_SECONDS - rows * ROW_SECONDS)

    def end_round(self) -> None:
        """Every lane has been looked at, so any that has no cursor of its own has caught up."""
        self._others = max(0, self._newest_before_round - LATE)
        if self._rescan_cost is not None:
            self._affordable_at = monotonic() + min(self._rescan_cost * REST_FACTOR, LONGEST_REST)
            self._rescan_cost = None
