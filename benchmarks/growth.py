"""What is left of the drain's rate as its table grows, and how much memory the worker takes."""

import time
from contextlib import ExitStack
from functools import partial
from statistics import median

from benchmarks.contenders import EVENTS
from benchmarks.driver import peak_megabytes
from benchmarks.harness import RUNS, hear, medians, show

USUAL = 200_000
MILLION = 1_000_000
STEADY_RATE = 10_000
MINUTES = 5

ADD = """
    INSERT INTO outbox_event
        (workspace, lane, type, payload, consumers, state, due_at, processed_at)
    SELECT n % 100, n % 100, 'bench.happened', jsonb_build_object('a', n, 'b', n),
        '["bench.handle"]', '{state}',
        clock_timestamp() + CASE '{state}' WHEN 'scheduled' THEN interval '1 day' ELSE '0' END,
        CASE '{state}' WHEN 'processed' THEN clock_timestamp() END
    FROM generate_series(1, {count}) AS n
"""


def add(count, state="ready"):
    return ADD.format(count=count, state=state)


TIDY = "VACUUM ANALYZE"
NO_AUTOVACUUM = "ALTER TABLE outbox_event SET (autovacuum_enabled = false)"
# How each is set up, how many rows are then due, and how many workers take them.
CASES = {
    "usual": ([add(USUAL), TIDY], USUAL, 1),
    "A backlog of one million": ([add(MILLION), TIDY], MILLION, 1),
    "One million backing off": ([add(MILLION, "scheduled"), add(USUAL), TIDY], USUAL, 1),
    "Five million processed": ([add(5 * MILLION, "processed"), add(USUAL), TIDY], USUAL, 1),
    "Stale statistics": ([NO_AUTOVACUUM, add(1000, "processed"), TIDY, add(USUAL)], USUAL, 1),
    "Four workers": ([add(USUAL), TIDY], USUAL, 4),
}


def run(server):
    with server.prepared(EVENTS, "install") as empty, ExitStack() as stack:
        measures = []
        for n, (statements, count, workers) in enumerate(CASES.values()):
            template = stack.enter_context(server.copy_of(empty, f"template_{n}"))
            with server.cluster.connect(template) as connection:
                for statement in statements:
                    connection.execute(statement)
            measures.append(partial(drain, server, template, count, workers))
        results = medians([measure() for measure in measures] for _ in range(RUNS))
        for name, (rate, _) in list(zip(CASES, results, strict=True))[1:]:
            show(name, rate, "the usual", results[0][0])

        before, worst, megabytes = under_an_old_snapshot(server, empty)
        show(f"An old snapshot, worst of {MINUTES} minutes", worst, "before it", before)
    print(f"The worker's peak memory: {max(megabytes, *(each for _, each in results)):.0f} MB")


def drain(server, template, count, workers):
    with server.copy_of(template) as database, ExitStack() as stack:
        contender = EVENTS.given(start_at=time.monotonic() + 1 + workers)
        started = [
            stack.enter_context(server.step(contender, database, "once")) for _ in range(workers)
        ]
        starts, ends, memory = zip(
            *([hear(each) for _ in range(3)] for each in started), strict=True
        )
        with server.cluster.connect(database) as connection:
            assert not connection.execute(EVENTS.unfinished).rowcount
    return count / (max(ends) - min(starts)), max(memory)


def under_an_old_snapshot(server, empty):
    """Keep a steady load on one worker, and each minute time a burst on top of it."""
    with (
        server.copy_of(empty) as database,
        server.cluster.connect(database) as writer,
        server.cluster.connect(database) as reader,
        server.step(EVENTS, database, "work") as worker,
    ):
        time.sleep(2)
        before = median(burst(writer) for _ in range(RUNS))
        reader.execute("BEGIN ISOLATION LEVEL REPEATABLE READ")
        reader.execute("SELECT count(*) FROM outbox_event")
        rates = []
        for _ in range(MINUTES):
            started = time.monotonic()
            for tenth in range(600):
                time.sleep(max(0, started + tenth / 10 - time.monotonic()))
                writer.execute(add(STEADY_RATE // 10) + "; NOTIFY outbox, 'events'")
            rates.append(burst(writer))
        return before, min(rates), peak_megabytes(worker.pid)


def burst(connection):
    [last] = connection.execute("SELECT coalesce(max(id), 0) FROM outbox_event").fetchone()
    connection.execute(add(USUAL) + "; NOTIFY outbox, 'events'")
    [began] = connection.execute("SELECT clock_timestamp()").fetchone()
    ended = (
        "SELECT max(processed_at) FROM outbox_event WHERE id > %s HAVING every(state = 'processed')"
    )
    for _ in range(60):
        time.sleep(3)
        if found := connection.execute(ended, [last]).fetchone():
            return USUAL / (found[0] - began).total_seconds()
    raise TimeoutError("The burst was not drained.")
