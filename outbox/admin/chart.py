"""The numbers behind the overview's bar charts."""

from collections import defaultdict
from typing import NamedTuple

from outbox._queue import sql

BARS = 72
BAR_SECONDS = 300


class Bar(NamedTuple):
    x: int
    y: str  # The top, out of 100. As text, which no locale will give a comma.
    rows: int
    minutes_ago: int


class Series(NamedTuple):
    label: str
    bars: list[Bar]
    total: int
    peak: int


def charts(database: str) -> dict[str, list[Series]]:
    """Failures get a scale of their own, or a few would vanish beside the throughput."""
    counts: defaultdict[tuple[str, str], dict[int, int]] = defaultdict(dict)
    params = {"seconds": BAR_SECONDS, "bars": BARS}
    for queue, ago, processed, failed in sql.fetch(database, sql.query("throughput"), params):
        counts[queue, "processed"][ago] = int(processed)
        counts[queue, "failed"][ago] = int(failed)
    return {
        queue: [_series(label, counts[queue, label]) for label in ("processed", "failed")]
        for queue in ("event", "job")
    }


def _series(label: str, counts: dict[int, int]) -> Series:
    peak = max(counts.values(), default=0)
    bars = [
        Bar(
            BARS - 1 - ago,
            f"{min(96, 100 - 100 * count / peak):.1f}",
            count,
            ago * BAR_SECONDS // 60,
        )
        for ago, count in counts.items()
        if count
    ]
    return Series(label, bars, sum(counts.values()), peak)
