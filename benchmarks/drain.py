"""One worker process empties a backlog of no-op work."""

from benchmarks.contenders import EVENTS, GRAPHILE, JOBS, PGQUEUER
from benchmarks.harness import drain_rate, show

COUNT = 100_000
CONTENDERS = [
    PGQUEUER,
    GRAPHILE,
    EVENTS,
    EVENTS.given(workspaces=10_000),
    EVENTS.given(settings={"OUTBOX_RETENTION": 0}),
    JOBS,
]


def run(server):
    pgqueuer, graphile, one, many, forgetful, jobs = server.compare(
        [each.given(count=COUNT) for each in CONTENDERS], drain_rate
    )
    for work, rate in [
        ("No-op events, 1 workspace", one),
        ("No-op events, 10,000 workspaces", many),
    ]:
        show(work, rate, "pgqueuer", pgqueuer)
        show(work, rate, "graphile-worker", graphile)
    show("No-op events, retention zero", forgetful, "graphile-worker", graphile)
    show("No-op jobs", jobs, "pgqueuer", pgqueuer)
