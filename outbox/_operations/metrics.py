"""Prometheus metrics. They are read from the database, so any one web process can serve them."""

from collections import defaultdict
from collections.abc import Iterator
from itertools import accumulate

from prometheus_client.core import (
    CounterMetricFamily,
    GaugeMetricFamily,
    HistogramMetricFamily,
    Metric,
)
from prometheus_client.registry import Collector
from prometheus_client.utils import floatToGoString

from outbox._operations.status import Status, outbox_databases, status
from outbox._queue.counters import BUCKETS, TOTAL
from outbox.models import Tally

OUTCOMES = ("processed", "failed", "set_aside")


class OutboxCollector(Collector):
    def collect(self) -> Iterator[Metric]:
        databases = outbox_databases()
        yield from _gauges([status(database) for database in databases])
        yield from _totals(databases)


def _gauges(statuses: list[Status]) -> list[GaugeMetricFamily]:
    def gauge(name: str, meaning: str, *labels: str) -> GaugeMetricFamily:
        return GaugeMetricFamily(f"outbox_{name}", meaning, labels=["database", *labels])

    healthy = gauge("healthy", "1 if outbox_status would exit 0.")
    depth = gauge("rows", "Rows that are not processed.", "queue", "state")
    lag = gauge("lag_seconds", "How long the oldest due row has waited.", "queue")
    workers = gauge("workers", "Live workers.")
    polling = gauge("workers_polling", "Live workers that cannot LISTEN.")
    longest = gauge("long_transaction_seconds", "Age of the oldest long transaction, or 0.")
    for each in statuses:
        database, live = [each.database], [worker for worker in each.workers if worker.live]
        healthy.add_metric(database, each.healthy)
        workers.add_metric(database, len(live))
        polling.add_metric(database, sum(worker.listening is False for worker in live))
        longest.add_metric(database, max((t.seconds for t in each.long_transactions), default=0))
        for noun, queue in each.queues.items():
            lag.add_metric([*database, noun], queue.lag_seconds)
            for state, count in queue.counts.items():
                depth.add_metric([*database, noun, state], count)
    return [healthy, depth, lag, workers, polling, longest]


def _totals(databases: list[str]) -> list[Metric]:
    totals: defaultdict[tuple[str, str, str], dict[str, float]] = defaultdict(dict)
    for database in databases:
        for tally in Tally.objects.using(database).filter(minute=TOTAL):
            totals[database, tally.queue, tally.name][tally.measure] = tally.value

    labels = ["database", "queue", "name"]
    outcomes = CounterMetricFamily(
        "outbox_outcomes", "Attempts, by event type or job name.", labels=[*labels, "outcome"]
    )
    durations = HistogramMetricFamily(
        "outbox_duration_seconds", "Time for one row, by consumer or job name.", labels=labels
    )
    for key, measures in sorted(totals.items()):
        if measures.keys() & OUTCOMES:
            for outcome in OUTCOMES:
                outcomes.add_metric([*key, outcome], measures.get(outcome, 0))
        if "seconds" in measures:
            counts = accumulate(measures.get(f"within {bucket}", 0) for bucket in BUCKETS)
            buckets = list(zip(map(floatToGoString, BUCKETS), counts, strict=True))
            durations.add_metric(key, buckets, measures["seconds"])
    return [outcomes, durations]
