"""This outbox and its peers."""

import sys
from dataclasses import replace

from benchmarks.harness import ROOT, Contender

INSTALLED = ROOT / "benchmarks/peers/.installed"
PYTHON = str(INSTALLED / "python/bin/python")
PROGRAMS = INSTALLED / "programs/bin"


def waiting_in(table):
    return f"SELECT FROM {table} WHERE state = 'ready' ORDER BY lane DESC, due_at DESC LIMIT 1"


OURS = (sys.executable, "-m", "benchmarks.outbox_driver")
EVENTS = Contender("events", OURS, waiting_in("outbox_event"))
JOBS = Contender("jobs", OURS, waiting_in("outbox_job"), {"jobs": True})
FIRST_RELEASE = replace(EVENTS, name="release 0.1.0", folder=INSTALLED / "0.1.0")

NO_QUEUE = Contender("no queue", (PYTHON, "-m", "benchmarks.peers.bare_driver"))
PGQUEUER = Contender(
    "pgqueuer", (PYTHON, "-m", "benchmarks.peers.pgqueuer_driver"), "SELECT FROM pgqueuer LIMIT 1"
)
PROCRASTINATE = Contender(
    "procrastinate",
    (PYTHON, "-m", "benchmarks.peers.procrastinate_driver"),
    "SELECT FROM procrastinate_jobs WHERE status <> 'succeeded' LIMIT 1",
)
GRAPHILE = Contender(
    "graphile-worker",
    (str(PROGRAMS / "node"), "benchmarks/peers/graphile_driver.cjs"),
    "SELECT FROM graphile_worker._private_jobs LIMIT 1",
)
