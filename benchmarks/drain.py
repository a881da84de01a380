"""How fast one worker process empties a backlog of no-op work."""

import sys
from contextlib import ExitStack
from statistics import median

from benchmarks.harness import PEER_PYTHON, Contender

COUNT = 100_000
RUNS = 3


def outbox(name, **options):
    table = "outbox_job" if options.get("jobs") else "outbox_event"
    unfinished = f"SELECT FROM {table} WHERE state = 'ready' ORDER BY lane DESC, due_at DESC"
    command = (sys.executable, "-m", "benchmarks.outbox_driver")
    return Contender(name, command, unfinished, {"count": COUNT, **options})


PGQUEUER = Contender(
    "pgqueuer",
    (PEER_PYTHON, "-m", "benchmarks.peers.pgqueuer_driver"),
    "SELECT FROM pgqueuer",
    {"count": COUNT},
)
CONTENDERS = [
    PGQUEUER,
    outbox("events, 1 workspace"),
    outbox("events, 10,000 workspaces", workspaces=10_000),
    outbox("events, retention zero", settings={"OUTBOX_RETENTION": 0}),
    outbox("jobs", jobs=True),
]


def run(server):
    with ExitStack() as stack:
        templates = [
            stack.enter_context(server.filled(contender, f"template_{n}"))
            for n, contender in enumerate(CONTENDERS)
        ]
        # They take turns, so that a slow minute of the machine's falls on all of them.
        rounds = [list(map(server.drain_rate, CONTENDERS, templates)) for _ in range(RUNS)]
    rates = [median(runs) for runs in zip(*rounds, strict=True)]
    for contender, rate in zip(CONTENDERS, rates, strict=True):
        print(f"{contender.name:<28}{rate:>9,.0f} /s {rate / rates[0]:>6.2f} x pgqueuer")
