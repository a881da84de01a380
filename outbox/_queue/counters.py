"""Outcomes and durations, counted in a worker's memory and saved with each heartbeat."""

import json
from bisect import bisect_left
from collections import defaultdict
from collections.abc import Iterable, Mapping
from datetime import UTC, datetime, timedelta
from threading import Lock

from django.db.models.functions import Now

from outbox._queue import sql
from outbox.models import Tally

TOTAL = datetime.fromtimestamp(0, UTC)  # The `minute` of a running total.
KEEP_MINUTES_FOR = timedelta(days=1)
BUCKETS = (0.001, 0.005, 0.025, 0.1, 0.5, 2.5, 10, 60, float("inf"))


class Counters:
    def __init__(self) -> None:
        self._lock = Lock()
        self._unsaved: defaultdict[tuple[bool, str, str, str], float] = defaultdict(float)

    def count(self, queue: str, outcome: str, by_name: Mapping[str, int]) -> None:
        with self._lock:
            for name, count in by_name.items():
                self._unsaved[True, queue, name, outcome] += count
                self._unsaved[False, queue, "", outcome] += count

    def time(self, queue: str, timings: Iterable[tuple[str, float, int]]) -> None:
        """Each timing is a consumer's or a job's name, its seconds, and how many rows it did."""
        with self._lock:
            for name, seconds, rows in timings:
                bucket = BUCKETS[bisect_left(BUCKETS, seconds / rows)]
                self._unsaved[True, queue, name, f"within {bucket}"] += rows
                self._unsaved[True, queue, name, "seconds"] += seconds

    def save(self, using: str) -> None:
        with self._lock:
            saving = dict(self._unsaved)
        if not saving:
            return
        columns = ("total", "queue", "name", "measure", "value")
        rows = [dict(zip(columns, (*key, value), strict=True)) for key, value in saving.items()]
        sql.execute(using, sql.query("add_tallies"), {"tallies": json.dumps(rows)})
        with self._lock:
            for key, value in saving.items():
                self._unsaved[key] -= value
                if not self._unsaved[key]:
                    del self._unsaved[key]


def prune(using: str) -> bool:
    old = Tally.objects.using(using).filter(minute__gt=TOTAL, minute__lt=Now() - KEEP_MINUTES_FOR)
    old.delete()
    return False
