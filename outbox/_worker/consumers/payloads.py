"""Fetches the large payloads that a claim of events leaves out, up to a number of bytes."""

from collections import Counter

from outbox._queue import sql
from outbox._queue.rows import Row
from outbox._queue.tables import Queue

MOST_BYTES = 8 * 1024 * 1024
AT_ONCE = 16  # Each may take half a megabyte.


def with_payloads(queue: Queue, rows: list[Row]) -> tuple[list[Row], list[Row]]:
    """Return the rows that now have their payloads, and those for which there was no room."""
    large = [row for row in rows if not row.payload]
    if not large:
        return rows, []
    seen: Counter[str] = Counter()

    def place_in_lane(row: Row) -> int:
        seen[row.lane] += 1
        return seen[row.lane]

    ids = [row.id for row in sorted(large, key=place_in_lane)]
    payloads, size = dict[int, str](), 0
    with queue.transaction():
        for start in range(0, len(ids), AT_ONCE):
            if size < MOST_BYTES:
                params = {"ids": sql.id_array(ids[start : start + AT_ONCE])}
                found = dict(queue.fetch("load_payloads", params))
                payloads |= found
                size += sum(map(len, found.values()))
    rows = [row._replace(payload=payloads[row.id]) if row.id in payloads else row for row in rows]
    return [row for row in rows if row.payload], [row for row in rows if not row.payload]
