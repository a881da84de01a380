"""One ORM handler reads a tenant's row and writes another, over 1,000 workspaces."""

from benchmarks.contenders import EVENTS, FIRST_RELEASE, PGQUEUER, PROCRASTINATE
from benchmarks.harness import drain_rate, show

CONTENDERS = [
    EVENTS.given(count=20_000),
    EVENTS.given(count=20_000, processes=2),
    FIRST_RELEASE.given(count=20_000),
    EVENTS.given(count=20_000, batched=True),
    PGQUEUER.given(count=20_000),
    PROCRASTINATE.given(count=4000),
]


def run(server):
    ours, doubled, released, batched, pgqueuer, procrastinate = server.compare(
        [each.given(ledger=True, workspaces=1000) for each in CONTENDERS], drain_rate
    )
    show("Read a row, write a row", ours, "pgqueuer", pgqueuer)
    show("Read a row, write a row", ours, "procrastinate", procrastinate)
    show("Read a row, write a row", ours, FIRST_RELEASE.name, released)
    show("The same, with `--processes 2`", doubled, FIRST_RELEASE.name, released)
    show("The same, rewritten as a batch consumer", batched, "pgqueuer, unchanged", pgqueuer)
