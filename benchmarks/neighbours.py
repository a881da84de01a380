"""How long a quiet tenant's events and jobs take, in milliseconds, beside one bad tenant's."""

import logging
import sys
import time
from statistics import median

from benchmarks import driver
from benchmarks.harness import Contender
from benchmarks.project.misbehaviour import LOCK, WAYS

SECONDS, PER_SECOND = 20, 20  # Long enough for two timeouts.
BAD, QUIET = 2, 1
DELAYS = f"""
    SELECT 1000 * date_part('epoch', coalesce(processed_at, 'infinity'))
        - 1000 * date_part('epoch', created_at)
    FROM outbox_{{noun}} WHERE workspace = '{QUIET}'
"""
OURS = Contender("neighbours", (sys.executable, "-m", __name__))


def run(server):
    with server.prepared(OURS, "install") as empty:
        for way in WAYS:
            cells = [measure(server, empty, OURS.given(way=way, noun=n)) for n in ("event", "job")]
            print(f"| {way[0].upper()}{way[1:]} | {' | '.join(cells)} |", flush=True)


def measure(server, empty, contender):
    with (
        server.copy_of(empty) as database,
        server.cluster.connect(database) as connection,
        server.step(contender, database, "work") as worker,
    ):
        connection.execute(LOCK.replace("_xact", ""))
        time.sleep(2)  # For it to start and go idle.
        with server.step(contender, database, "write") as writer:
            writer.wait()
        assert worker.poll() is None
        delays = [each for (each,) in connection.execute(DELAYS.format(**contender.options))]
    return f"{median(delays):,.0f} | {max(delays):,.0f}"


def write():
    """The quiet tenant starts at the moment when the bad one's backlog commits."""
    from benchmarks.project.events import Happened, Misbehaved
    from benchmarks.project.jobs import misbehave, noop
    from outbox.events import publish, publish_many
    from outbox.jobs import enqueue_many
    from tenancy.transaction import unit_of_work

    way, is_job = driver.OPTIONS["way"], driver.OPTIONS["noun"] == "job"
    backlog = range(100_000 if way == "floods" else 2000)
    with unit_of_work(BAD):
        if is_job:
            enqueue_many(misbehave.using().prepare(way=way) for _ in backlog)
        else:
            publish_many(Misbehaved(way=way) for _ in backlog)
    for n in range(SECONDS * PER_SECOND):
        with unit_of_work(QUIET):
            noop.enqueue(a=n, b=n) if is_job else publish(Happened(a=n, b=n))
        time.sleep(1 / PER_SECOND)
    time.sleep(3)


def install():
    from django.core.management import call_command

    call_command("migrate", run_syncdb=True, verbosity=0)


def work():
    logging.disable(logging.ERROR)
    driver.drain_outbox()


if __name__ == "__main__":
    driver.set_up_django("benchmarks.project.settings")
    driver.main({"install": install, "work": work, "write": write})
