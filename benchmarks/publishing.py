"""What publishing costs a writer, and how soon an idle worker hears of it."""

import time
from contextlib import ExitStack
from statistics import quantiles

from benchmarks.contenders import EVENTS, GRAPHILE, PROCRASTINATE
from benchmarks.harness import hear, show

WRITERS = 16
WARM_UP = 20


def run(server):
    contenders = [each.given(count=2000) for each in (EVENTS, PROCRASTINATE)]
    ours, theirs = server.compare(contenders, added_time, after="install")
    show("Time that a publish adds", ours, "procrastinate", theirs, " µs")

    contenders = [EVENTS, EVENTS.given(settings={"OUTBOX_WAKEUPS": False})]
    ours, quiet = server.compare(contenders, commit_rate, after="install")
    show(f"Commits from {WRITERS} writers", ours, "wake-ups off", quiet)

    peers = [PROCRASTINATE, GRAPHILE]
    contenders = [each.given(count=500 + WARM_UP, pace=0.02) for each in (EVENTS, *peers)]
    ours, *theirs = server.compare(contenders, latency, after="install")
    for n, percentile in enumerate(["p50", "p99"]):
        for peer, figures in zip(peers, theirs, strict=True):
            show(f"Commit to consumer, {percentile}", ours[n], peer.name, figures[n], " ms")


def added_time(server, contender, database):
    with server.step(contender, database, "cost") as writer:
        return hear(writer)


def commit_rate(server, contender, database):
    """A worker drains meanwhile, since a wake-up that nobody hears costs less."""
    writer = contender.given(start_at=time.monotonic() + 7, seconds=5)
    with ExitStack() as stack:
        stack.enter_context(server.step(contender, database, "work"))
        writers = [
            stack.enter_context(server.step(writer, database, "write")) for _ in range(WRITERS)
        ]
        return sum(map(hear, writers)) / writer.options["seconds"]


def latency(server, contender, database):
    with server.step(contender, database, "work") as worker:
        time.sleep(2)  # For it to start and go idle.
        with server.step(contender, database, "produce") as producer:
            sent = hear(producer)
        _, seen = hear(worker), hear(worker)
    cuts = quantiles([1000 * (seen[n] - sent[n]) for n in sent if int(n) >= WARM_UP], n=100)
    return cuts[49], cuts[98]
