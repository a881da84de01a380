"""Real workers, with one tenant that is slow, locked, hanging or flooding, beside others.

Each bad call lasts until the test lets it go, so a neighbour that finishes at all has not waited
for it. `benchmarks/neighbours.py` measures by how little it is delayed.
"""

import random
from concurrent.futures import ThreadPoolExecutor

import pytest
from django.db import connection, transaction

from outbox.jobs import enqueue_many
from outbox.models import OutboxEvent, OutboxJob, Pause
from tenancy.maintenance import maintenance
from tenancy.transaction import unit_of_work
from tests.lab.acts import count, mark
from tests.lab.events import Gathered, Heaped, Poked
from tests.lab.jobs import errand, limited_errand, long_errand
from tests.lab.models import Org, Trace
from tests.support.basics import everywhere, sql, wait_until
from tests.support.queue import (
    all_processed,
    attempts,
    fill_jobs,
    marks,
    poke,
    send_errand,
    send_errands,
    state_of,
    states,
    traces,
)

pytestmark = pytest.mark.slow

EITHER_KIND = pytest.mark.parametrize("kind", [Poked, Gathered], ids=["consumer", "batch"])


def served(workspace):
    return len(everywhere(Trace.objects.filter(workspace=workspace)))


@EITHER_KIND
def test_a_tenant_whose_consumer_hangs_holds_up_no_other(processes, kind):
    poke(*["mark:hanging wait:never"] * 20, workspace="m", kind=kind)
    for workspace in "az":
        poke("", workspace=workspace, kind=kind)
    processes.worker()
    wait_until(lambda: served("a") and served("z"))
    poke("", workspace="z", kind=kind)
    wait_until(lambda: served("z") == 2)
    assert (attempts(), len(marks("hanging")) <= 2) == ({0}, True)


@EITHER_KIND
def test_a_tenant_whose_row_is_locked_holds_up_no_other(processes, cluster, kind):
    org = Org.objects.create()
    poke(*[f"count:{org.pk}"] * 20, workspace="m", kind=kind)
    poke(*[""] * 200, workspace="z", kind=kind)
    with cluster.connect(connection.settings_dict["NAME"]) as other, other.transaction():
        other.execute("SELECT FROM lab_org FOR UPDATE")
        processes.worker()
        wait_until(lambda: served("z") == 200)
        assert {row.last_error for row in everywhere(OutboxEvent)} == {""}  # No timeout came first.
    wait_until(all_processed)
    assert (Org.objects.get().name, attempts()) == ("+" * 20, {0})


def test_a_batch_of_one_that_hangs_holds_up_no_other(processes):
    poke("mark:hanging wait:never", workspace="m", kind=Gathered)
    processes.worker()
    wait_until(lambda: marks("hanging"))
    poke("", workspace="z", kind=Gathered)
    wait_until(lambda: served("z"))
    assert (attempts(), len(marks("hanging"))) == ({0}, 1)


def test_a_batch_that_is_given_up_in_a_slow_query_keeps_no_other_tenants_row_locked(processes):
    org = Org.objects.create()
    poke(f"count:{org.pk}", workspace="a", kind=Gathered)
    poke("query:pg_sleep(100)", workspace="m", kind=Gathered)
    processes.worker()
    wait_until(lambda: served("a"))
    assert (attempts(), {row.last_error for row in everywhere(OutboxEvent)}) == ({0}, {""})


def test_batches_that_were_given_up_and_still_hang_leave_a_connection_for_others(processes):
    processes.worker()
    for n in range(6):
        poke(f"mark:hanging{n} wait:never", "", workspace=f"m{n}", kind=Heaped)
        wait_until(lambda: len(marks(f"hanging{n}")) >= 2)  # noqa: B023
    poke("", workspace="z")
    wait_until(lambda: served("z"))
    assert {row.transient_failures for row in everywhere(OutboxEvent)} == {0}


def test_a_tenant_with_slow_events_occupies_one_thread(processes):
    poke(*["mark:slow sleep:1.2"] * 50, workspace="m")
    processes.worker()
    wait_until(lambda: marks("slow"))
    poke(*[""] * 30, workspace="z")
    wait_until(lambda: served("z") == 30)
    assert served("m") < 5
    assert len(marks("slow")) <= served("m") + 1


def test_a_row_is_not_kept_locked_by_another_tenants_slow_call(processes):
    org = Org.objects.create()
    poke(f"count:{org.pk}", workspace="a")
    poke("mark:slow wait:never", workspace="b")
    processes.worker()
    wait_until(lambda: marks("slow") and served("a"))
    with transaction.atomic():
        assert Org.objects.select_for_update(nowait=True).get().name == "+"


@EITHER_KIND
def test_no_web_request_is_the_victim_of_a_deadlock(processes, kind):
    orgs, chance = [Org.objects.create().pk for _ in range(10)], random.Random(1)
    for workspace in "abcd":
        scripts = [f"count:{chance.choice(orgs)} sleep:0.002" for _ in range(150)]
        poke(*scripts, workspace=workspace, kind=kind)
    processes.worker()

    def make_requests(seed):
        chance, requests = random.Random(seed), 0
        try:
            while not all_processed() and requests < 5000:
                with transaction.atomic():
                    for org in sorted(chance.sample(orgs, 2)):
                        count(org)
                        sql("SELECT pg_sleep(0.005)")
                requests += 1
        finally:
            connection.close()
        return requests

    with ThreadPoolExecutor(2) as pool:
        requests = sum(pool.map(make_requests, range(2)))
    assert sum(len(org.name) for org in Org.objects.all()) == 600 + 2 * requests
    assert attempts() == {0}


def test_a_batch_that_wants_a_second_row_late_ends_no_web_request(processes):
    """PostgreSQL looks for a deadlock once, when the request has waited for a second."""
    first, second = (Org.objects.create().pk for _ in range(2))
    poke(f"count:{second} mark:held sleep:0.96", f"count:{first}", kind=Gathered)
    with transaction.atomic():
        count(first)
        processes.worker()
        wait_until(lambda: marks("held"))
        count(second)
    wait_until(all_processed)
    assert (traces(), attempts()) == ([0, 1], {0})


def test_a_batch_is_bounded_in_time_whatever_came_before(processes):
    poke(*[""] * 3000, *["sleep:0.06"] * 100, kind=Gathered)
    worker = processes.worker()
    wait_until(all_processed, timeout=60)
    assert (traces(), attempts()) == (list(range(3100)), {0})
    assert "takes over" not in worker.log


def test_claims_are_bounded_in_bytes_whatever_came_before(processes):
    poke(*[""] * 3000)
    poke(*[" " * 500_000] * 400)
    worker = processes.worker("--max-memory=100")
    wait_until(lambda: states(OutboxEvent) == {"processed": 3400}, timeout=60)
    assert "takes over" not in worker.log


def test_a_tenant_with_slow_queries_leaves_a_connection_for_others(processes):
    send_errands("mark:slow query:pg_sleep(100)", 900, workspace="m", job=long_errand)
    processes.worker()
    wait_until(lambda: len(marks("slow")) >= 8)
    quiet = send_errand(workspace="z")
    wait_until(lambda: state_of(OutboxJob, quiet) == "processed")
    sql("SELECT pg_terminate_backend(pid) FROM pg_stat_activity WHERE wait_event = 'PgSleep'")


def test_slow_jobs_run_side_by_side_while_another_tenants_hang(processes):
    send_errands("mark:hanging sleep:60", 300, workspace="m")
    processes.worker()
    wait_until(lambda: len(marks("hanging")) >= 256)
    send_errands("mark:started wait:never", 20, workspace="z")
    wait_until(lambda: len(marks("started")) == 20)


def test_the_number_of_job_connections_can_be_raised(processes):
    send_errands("mark:in wait:go", 20, job=long_errand)
    processes.worker(OUTBOX_JOB_CONNECTIONS=30)
    wait_until(lambda: len(marks("in")) == 20)
    mark("go")


def test_a_thousand_lanes_that_hang_leave_room_for_another(processes):
    with unit_of_work("m"):
        hanging = (limited_errand.using(lane=n % 1000) for n in range(4000))
        enqueue_many(each.prepare(script="mark:hanging sleep:25") for each in hanging)
    processes.worker()
    wait_until(lambda: len(marks("hanging")) >= 1000)
    send_errands("", 50, job=limited_errand, workspace="z")
    wait_until(lambda: served("z") == 50)
    assert (served("m"), attempts()) == (0, {0})


def test_twenty_thousand_rate_limited_lanes_take_few_locks_and_hold_up_no_other(processes):
    fill_jobs(20_000, limited_errand.name, lanes=20_000)
    with maintenance("a test throttles every lane"):
        sql(
            'INSERT INTO outbox_throttle (lane, concurrency, "interval", next_start_at) '
            "SELECT lane, 1, 3600, now() + interval '1 hour' FROM outbox_job"
        )
    worker = processes.worker()
    send_errands("", 20, job=limited_errand, workspace="0")  # Its lane comes last in a round.
    wait_until(lambda: served("0") == 20)
    assert "failed" not in worker.log
    assert served("m") == 0


def test_fifty_thousand_paused_lanes_are_not_walked(processes):
    Pause.objects.create(kind="job", name=limited_errand.name)
    fill_jobs(50_000, limited_errand.name, lanes=50_000)
    quiet = send_errand()
    assert processes.worker("--once").wait() == 0
    assert state_of(OutboxJob, quiet) == "processed"
    reads = "SELECT idx_tup_read FROM pg_stat_user_indexes WHERE indexrelname = %s"
    before = sql(reads, ["outbox_job_claimable"])[0][0]
    assert processes.worker("--once").wait() == 0
    wait_until(lambda: sql(reads, ["outbox_job_claimable"])[0][0] > before)
    assert sql(reads, ["outbox_job_claimable"])[0][0] - before < 25_000


def test_a_short_delay_is_not_kept_behind_a_flood_of_due_jobs(processes):
    fill_jobs(100_000, errand.name, state="scheduled", due="now() - interval '1 minute'")
    quiet = send_errand(delay=0.1, workspace="z")
    processes.worker()
    wait_until(lambda: state_of(OutboxJob, quiet) == "processed")
    assert states(OutboxJob)["scheduled"] > 0


@pytest.mark.parametrize("model", [OutboxEvent, OutboxJob])
def test_a_locked_row_of_the_queue_keeps_no_other_from_being_recorded(processes, cluster, model):
    send = poke if model is OutboxEvent else send_errand
    send("mark:started wait:go fail:late", workspace="m")
    processes.worker()
    wait_until(lambda: marks("started"))
    with cluster.connect(connection.settings_dict["NAME"]) as other, other.transaction():
        other.execute(f"SELECT FROM {model._meta.db_table} FOR UPDATE")
        mark("go")
        for _ in range(3):
            send("give_up:now", workspace="z")
            wait_until(lambda: everywhere(model)[-1].state == "set_aside")
    wait_until(lambda: everywhere(model)[0].attempts)


@pytest.mark.parametrize("send", [poke, send_errand])
def test_a_tenant_that_hangs_under_asyncio_run_holds_up_no_other(processes, send):
    send("awaited:mark:hanging awaited:wait:never", workspace="m")
    processes.worker()
    wait_until(lambda: marks("hanging"))
    send("awaited:query:1", workspace="z")
    wait_until(lambda: served("z"))
    assert attempts() == {0}
