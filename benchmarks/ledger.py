"""One ORM handler reads a tenant's row and writes another, over 1,000 workspaces."""

from dataclasses import replace

from benchmarks.contenders import EVENTS, FIRST_RELEASE, NO_QUEUE, PGQUEUER, PROCRASTINATE
from benchmarks.harness import drain_rate, show

UNBOOKED = "SELECT FROM project_entry_id_seq WHERE last_value < 20000"
CONTENDERS = [
    EVENTS.given(count=20_000),
    EVENTS.given(count=20_000, processes=2),
    FIRST_RELEASE.given(count=20_000),
    replace(NO_QUEUE, unfinished=UNBOOKED).given(count=20_000, processes=2),
    EVENTS.given(count=20_000, batched=True),
    PGQUEUER.given(count=20_000),
    PROCRASTINATE.given(count=4000),
]


def run(server):
    ours, doubled, released, limit, batched, pgqueuer, procrastinate = server.compare(
        [each.given(ledger=True, workspaces=1000) for each in CONTENDERS], drain_rate
    )
    show("Read a row, write a row", ours, "pgqueuer", pgqueuer)
    show("Read a row, write a row", ours, "procrastinate", procrastinate)
    show("Read a row, write a row", ours, FIRST_RELEASE.name, released)
    show("The same, with `--processes 2`", doubled, FIRST_RELEASE.name, released)
    show("The same, with `--processes 2`", doubled, "no queue, on both cores", limit)
    show("The same, rewritten as a batch consumer", batched, "pgqueuer, unchanged", pgqueuer)
