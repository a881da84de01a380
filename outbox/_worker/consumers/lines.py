"""The claimed events that wait for a thread, and whose turn is next."""

from collections import deque
from collections.abc import Container, Iterable, Sequence
from itertools import accumulate, groupby
from math import inf
from time import monotonic

from outbox._worker.consumers.items import LARGEST_BATCH, Item, Line
from outbox.consumers import Consumer

FIRST_BATCH = 100
BATCH_SECONDS = 0.25
# A batch is given up after this long, so that its events can run apart. It must be gone before a
# writer that waits for its first lock looks for a deadlock, which by default is after a second.
BATCH_PATIENCE = 0.5
# A lane that has held up a batch gets batches of its own for this long.
SLOW_LANE_FOR = 60.0
MOST_REMEMBERED = 1000


class BatchSize:
    """Learns from one line's batches how many events fit in BATCH_SECONDS."""

    def __init__(self, events: int) -> None:
        self.events = events
        self._durations: deque[float] = deque(maxlen=20)

    @property
    def overhead(self) -> float:
        """What even a batch of one takes, as far as is known."""
        return min(self._durations, default=0)

    def learn(self, events: int, seconds: float) -> None:
        if events == 1:
            self._durations.append(seconds)
        fitting = events * max(BATCH_SECONDS, 2 * self.overhead) / max(seconds, 1e-6)
        if events < self.events and seconds < BATCH_SECONDS:
            fitting = max(fitting, self.events)  # A small batch is mostly overhead.
        self.events = max(1, int(min(fitting, 4 * max(events, self.events), LARGEST_BATCH)))


class Lines:
    """Not safe for two threads at once. The dispatcher holds a lock."""

    def __init__(self) -> None:
        self._waiting: dict[Line, deque[Item]] = {}  # In the order of their turns.
        self._sizes: dict[Line, BatchSize] = {}
        self._slow_lanes: dict[str, float] = {}

    def __len__(self) -> int:
        return len(self._waiting)

    def has_at_least(self, events: int) -> bool:
        return any(total >= events for total in accumulate(map(len, self._waiting.values())))

    def lanes(self) -> set[str | None]:
        return {line.lane for line in self._waiting}

    def has_full_batch(self) -> bool:
        shared = ((line, items) for line, items in self._waiting.items() if line.lane is None)
        return any(len(items) >= self.size_of(line).events for line, items in shared)

    def size_of(self, line: Line) -> BatchSize:
        if line not in self._sizes:
            if len(self._sizes) > MOST_REMEMBERED:
                self._sizes = {k: size for k, size in self._sizes.items() if k.lane is None}
            self._sizes[line] = BatchSize(FIRST_BATCH if line.lane is None else 1)
        return self._sizes[line]

    def mark_slow(self, lane: str) -> None:
        now = monotonic()
        self._slow_lanes = {k: at for k, at in self._slow_lanes.items() if now - at < SLOW_LANE_FOR}
        was_sharing, self._slow_lanes[lane] = lane not in self._slow_lanes, now
        if was_sharing:
            for line in [line for line in self._waiting if line.lane is None]:
                self.add(self._waiting.pop(line))

    def add(self, items: Iterable[Item], returning_to: Line | None = None) -> None:
        """Put each item in the line of its next consumer. Those that return to one go first."""
        returning: list[Item] = []
        for (lane, consumer), group in groupby(items, self._line_of):
            line = Line(lane, consumer)
            if line == returning_to:
                returning += group
            else:
                self._waiting.setdefault(line, deque()).extend(group)
        if returning_to and (returning or returning_to in self._waiting):
            others = self._waiting.pop(returning_to, ())
            self._waiting[returning_to] = deque([*returning, *others])

    def take(self, busy: Container[Line]) -> tuple[Line, Sequence[Item]] | None:
        """Return the next task's items, from a line that has none running."""
        line = next((line for line in self._waiting if line not in busy), None)
        if line is None:
            return None
        waiting = self._waiting.pop(line)
        if line.consumer is None:
            return line, waiting
        size, items = self.size_of(line).events, list[Item]()
        while waiting and len(items) < (size := min(size, waiting[0].batch_limit)):
            items.append(waiting.popleft())
        if waiting:
            self._waiting[line] = waiting
        return line, items

    def remove_queued_before(self, moment: float) -> list[Item]:
        stale = [line for line, items in self._waiting.items() if items[0].queued_at < moment]
        return [item for line in stale for item in self._waiting.pop(line)]

    def _line_of(self, item: Item) -> tuple[str | None, Consumer | None]:
        consumer, lane = item.todo[0], item.row.lane
        if not consumer.batched:
            return lane, None
        is_slow = monotonic() - self._slow_lanes.get(lane, -inf) < SLOW_LANE_FOR
        return lane if item.must_not_share or is_slow else None, consumer
