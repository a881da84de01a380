"""Where a claim may start reading each lane.

Finished rows stay in the index until a vacuum, and while an old snapshot is open every scan has to
visit them. So claims start where they left off. A row can still turn up behind a bookmark, as when
it commits late or is handed back, so a rescan from the very start comes as often as is affordable.
"""

from time import monotonic

LATE = 2.0  # Seconds between a row's insert and its commit, for which no rescan is needed.
WHILE_BUSY_EVERY = 1.0
REST_FACTOR = 10  # Rescans take a tenth of the time at most,
LONGEST_REST = 30.0  # until they take three seconds each.
# Rescans that go lane by lane also clear dead entries for later ones. Once they take this long they
# evidently cannot, and one pass in the table's order is quicker, until that too has little to read.
SLOW, QUICK_AGAIN = 0.25, 0.02
ROW_SECONDS = 20e-6  # What claiming a row costs anyway.


class Bookmarks:
    """Times are due times, in seconds since the epoch."""

    def __init__(self) -> None:
        self._unfinished: dict[str, float] = {}  # Lanes that had more than they gave.
        self._others = 0.0
        self.newest = self._newest_before_round = 0.0
        self._rescan_cost: float | None = None  # So far, if this round is a rescan.
        self._affordable_at = 0.0
        self.rescans_are_slow = False

    def of(self, lane: str) -> float:
        return self._unfinished.get(lane, self._others)

    def earliest(self) -> float:
        return min([self._others, *self._unfinished.values()])

    def keep(self, lane: str) -> None:
        self._unfinished[lane] = self.of(lane)

    def advance(self, lane: str, due: float | None, *, has_more: bool) -> None:
        self.newest = max(self.newest, due or 0)
        if due and has_more:
            self._unfinished[lane] = due - 1e-6
        else:
            self._unfinished.pop(lane, None)

    def rescan_is_due(self, *, busy: bool) -> bool:
        return monotonic() >= self._affordable_at + (WHILE_BUSY_EVERY if busy else 0)

    def begin_round(self, *, rescan: bool) -> None:
        self._newest_before_round = self.newest
        if rescan:
            self._unfinished, self._others, self._rescan_cost = {}, 0.0, 0.0

    def spend(self, seconds: float, rows: int) -> None:
        if self._rescan_cost is not None:
            self._rescan_cost += max(0, seconds - rows * ROW_SECONDS)

    def end_round(self) -> None:
        """Every lane has been looked at, so any that has no bookmark of its own has caught up."""
        self._others = max(0, self._newest_before_round - LATE)
        if self._rescan_cost is not None:
            self._rest_after(self._rescan_cost, slow_from=SLOW)
            self._rescan_cost = None

    def rewind(self, oldest: dict[str, float], seconds: float) -> None:
        """Take the outcome of a pass over the table: each lane's oldest row that is still to do."""
        self._unfinished |= {lane: min(due - 1e-6, self.of(lane)) for lane, due in oldest.items()}
        self._rest_after(seconds, slow_from=QUICK_AGAIN)

    def expect_stragglers(self) -> None:
        self._affordable_at = 0.0

    def _rest_after(self, seconds: float, *, slow_from: float) -> None:
        self._affordable_at = monotonic() + min(seconds * REST_FACTOR, LONGEST_REST)
        self.rescans_are_slow = seconds > slow_from
