import time
from concurrent.futures import ThreadPoolExecutor
from datetime import timedelta
from decimal import Decimal
from io import StringIO
from threading import Barrier

import django
import pytest
from django.apps import apps
from django.core.management import CommandError, call_command
from django.db import connection, transaction
from django.utils import timezone, translation

from outbox._queue import registry, rows
from outbox.batching import in_batches
from outbox.errors import RetryLater
from outbox.jobs import current_job, enqueue_many, job
from outbox.models import OutboxEvent, OutboxJob
from outbox.testing import skip_backoff
from tenancy.transaction import unit_of_work
from tests.lab.jobs import errand, rushed_errand
from tests.lab.models import Org, Trace
from tests.support.basics import everywhere, sql, wait_until
from tests.support.queue import (
    all_processed,
    drain,
    only,
    poke,
    send_errand,
    states,
    traces,
)

pytestmark = pytest.mark.usefixtures("commits")


def enqueue(declared, times=1, workspace="a"):
    with unit_of_work(workspace):
        enqueue_many(declared.using().prepare() for _ in range(times))


def in_another_connection(function):
    def run():
        try:
            return function()
        finally:
            connection.close()

    with ThreadPoolExecutor(1) as pool:
        return pool.submit(run).result()


def test_a_job_runs_outside_any_transaction_and_knows_its_attempt():
    seen = []

    @job(name="test.look", attempts=2, backoff=[0])
    def look():
        run = current_job()
        seen.append((run.workspace, run.attempt, run.is_last_attempt, run.idempotency_key))
        assert not connection.in_atomic_block
        assert run.attempt == 2

    enqueue(look, times=2, workspace="acme")
    drain()
    drain()
    assert sorted(each[:3] for each in seen) == [("acme", 1, False)] * 2 + [("acme", 2, True)] * 2
    assert {key for *_, key in seen[:2]} == {key for *_, key in seen[2:]}
    assert len({key for *_, key in seen}) == 2
    assert all_processed(OutboxJob)


def test_a_job_has_no_tenant_data_until_it_opens_a_unit_of_work():
    enqueue(job(name="test.careless")(lambda: Trace.objects.count()))
    drain()
    assert "NoUnitOfWork" in only(OutboxJob).last_error


def test_a_delayed_job_waits_until_it_is_due():
    send_errand(delay=timedelta(hours=1))
    drain()
    assert traces("job") == []
    assert only(OutboxJob).due_at > timezone.now() + timedelta(minutes=59)
    skip_backoff()
    drain()
    assert traces("job") == [0]


@pytest.mark.parametrize(("script", "attempts"), [("fail:no", 3), ("give_up:no", 1)])
def test_a_failing_job_is_set_aside_by_its_own_policy(script, attempts):
    send_errand(script)
    for _ in range(4):
        drain()
        skip_backoff()
    row = only(OutboxJob)
    assert (row.state, row.attempts, len(row.errors)) == ("set_aside", attempts, attempts)


@pytest.mark.parametrize("delay", [90, Decimal(90), timedelta(seconds=90)])
def test_retry_later_costs_no_attempt(delay):
    @job(name="test.later")
    def later():
        raise RetryLater(delay)

    enqueue(later)
    drain()
    row = only(OutboxJob)
    assert (row.state, row.attempts, row.last_error) == ("scheduled", 0, "")
    assert 85 < (row.due_at - timezone.now()).total_seconds() <= 90


def test_retry_later_with_no_delay_is_a_failure():
    class Throttled(RetryLater):
        def __init__(self):
            pass

    @job(name="test.later")
    def later():
        raise Throttled

    enqueue(later)
    drain()
    assert (only(OutboxJob).attempts, only(OutboxJob).cause) == (1, "Throttled")


def test_returning_after_the_timeout_is_a_failure():
    send_errand("sleep:0.6", job=rushed_errand)
    drain()
    assert "timeout of 0.5 s" in only(OutboxJob).last_error


def test_an_unknown_job_waits_at_no_cost_while_others_flow():
    newer = job(name="test.newer")(lambda: None)
    enqueue(newer)
    send_errand()
    del registry.jobs["test.newer"]
    drain()
    assert [(row.state, row.attempts) for row in everywhere(OutboxJob)] == [
        ("ready", 0),
        ("processed", 0),
    ]


def test_waiting_jobs_with_one_key_collapse_into_one_run_with_the_newest_arguments():
    with unit_of_work("a", "b"):
        ids = [errand.using(key="k", workspace="a", delay=n).enqueue(number=n) for n in (0, 60, 90)]
        errand.using(key="other", workspace="a").enqueue(number=1)
        errand.using(key="k", workspace="b").enqueue(number=2)
    drain()
    assert traces("job") == [1, 2, 90]
    assert [row.collapsed_into for row in everywhere(OutboxJob)[:3]] == [ids[2], ids[2], None]
    assert all_processed(OutboxJob)


def test_jobs_with_one_key_in_different_lanes_collapse_too():
    with unit_of_work("a"):
        errand.using(key="k", lane="x").enqueue(number=1)
        errand.using(key="k", lane="y", delay=60).enqueue(number=2)
    drain()
    assert (traces("job"), all_processed(OutboxJob)) == ([2], True)


def test_jobs_with_its_key_enqueued_while_one_runs_make_one_more_run_afterwards():
    log = []

    @job(name="test.sync")
    def sync(*, version: int):
        log.append(f"start {version}")
        if version == 1:
            with unit_of_work("a"):
                sync.using(key="k").enqueue(version=2)
                sync.using(key="k").enqueue(version=3)
                errand.enqueue()
            # Its record proves that the worker has claimed since the others were written.
            wait_until(lambda: states(OutboxJob)["processed"])
        log.append(f"end {version}")

    with unit_of_work("a"):
        sync.using(key="k").enqueue(version=1)
    drain()
    assert log == ["start 1", "end 1", "start 3", "end 3"]


def test_a_job_with_the_same_key_that_commits_after_the_claim_gets_its_own_run(processes):
    send_errand(key="k")
    with unit_of_work("a"):
        errand.using(key="k").enqueue(number=2)
        assert processes.worker("--once").wait() == 0
    drain()
    assert traces("job") == [0, 2]


def test_hundreds_of_jobs_wait_on_the_network_with_few_connections():
    everyone = Barrier(256, action=lambda: counts.extend(in_another_connection(count_connections)))
    counts = []

    def count_connections():
        return sql("SELECT count(*) - 1 FROM pg_stat_activity WHERE datname = current_database()")[
            0
        ]

    @job(name="test.call")
    def call():
        Org.objects.count()
        with unit_of_work("a"):
            Trace.objects.count()
        everyone.wait(30)

    enqueue(call, times=256)
    drain()
    assert all_processed(OutboxJob)
    assert 0 < counts[0] <= 3 + 10


def test_waiting_for_a_connection_does_not_count_against_the_timeout():
    @job(name="test.hog", timeout=1)
    def hog():
        sql("SELECT pg_sleep(0.2)")

    enqueue(hog, times=40)
    drain()
    assert all_processed(OutboxJob)


def test_what_one_job_leaves_behind_never_reaches_the_next():
    seen = []

    @job(name="test.litter")
    def litter():
        seen.append((translation.get_language(), connection.in_atomic_block))
        translation.activate("de")
        transaction.atomic().__enter__()

    for workspace in "abcdefg":
        enqueue(litter, workspace=workspace)
    drain("--concurrency=1")
    assert seen == [("en-us", False)] * 7
    assert {"left a transaction open" in row.last_error for row in everywhere(OutboxJob)} == {True}


def test_concurrent_jobs_share_batches_and_only_the_guilty_one_fails():
    sizes, everyone = [], Barrier(20)

    @in_batches
    def invert(numbers):
        sizes.append(len(numbers))
        time.sleep(0.01)
        return [1 / number for number in numbers]

    @job(name="test.batched")
    def batched(*, number: int):
        everyone.wait(30)
        assert invert(number) == 1 / number

    for number in range(20):
        with unit_of_work(f"w{number}"):
            batched.enqueue(number=number)
    drain()
    assert [row.attempts for row in everywhere(OutboxJob)] == [1] + [0] * 19
    assert max(sizes) > 1


def test_only_runs_just_events_just_jobs_or_named_jobs():
    poke("")
    send_errand()
    send_errand(job=rushed_errand)
    drain("--only", "lab.rushed_*")
    assert (states(OutboxJob), states(OutboxEvent)) == ({"processed": 1, "ready": 1}, {"ready": 1})
    drain("--only", "events")
    assert (states(OutboxJob)["ready"], all_processed()) == (1, True)
    drain("--only", "jobs")
    assert all_processed(OutboxJob)
    with pytest.raises(CommandError, match=r"No consumer or job is called 'lab\.erand'"):
        drain("--only", "lab.erand")


def test_once_ends_with_a_summary():
    poke("", "fail")
    send_errand("give_up")
    output = StringIO()
    call_command("drain_outbox", "--once", stdout=output)
    assert "Events: 1 processed, 1 failed. Jobs: 0 processed, 1 set aside." in output.getvalue()


def test_a_batched_call_inside_a_transaction_is_refused():
    @job(name="test.nested")
    def nested():
        with unit_of_work("a"):
            in_batches(list)(1)

    enqueue(nested)
    drain()
    assert "outside any transaction" in only(OutboxJob).last_error


def test_a_job_that_always_deadlocks_is_free_for_a_while_and_then_fails(monkeypatch):
    monkeypatch.setattr(rows, "FREE_TRANSIENT_FAILURES", 2)
    enqueue(job(name="test.loser")(lambda: sql("DO 'BEGIN RAISE deadlock_detected; END'")))
    seen = []
    for _ in range(3):
        drain()
        skip_backoff()
        seen.append((only(OutboxJob).attempts, only(OutboxJob).cause))
    assert seen == [(0, "OperationalError"), (0, "OperationalError"), (1, "OperationalError")]


@pytest.mark.django_db(transaction=True, databases=["default", "shard"])
def test_jobs_that_cross_two_databases_in_both_directions_do_not_wedge_the_pool(settings):
    settings.OUTBOX_JOB_CONNECTIONS = 4
    holding = Barrier(6)

    @job(name="test.cross")
    def cross(*, first: str, second: str):
        with unit_of_work("a", using=first):
            if not holding.broken:
                holding.wait(10)
            with unit_of_work("a", using=second):
                pass

    with unit_of_work("a"):
        for order in [("default", "shard"), ("shard", "default")] * 3:
            cross.enqueue(first=order[0], second=order[1])
    drain()
    holding.abort()
    wait_until(lambda: skip_backoff() or drain() or all_processed(OutboxJob))
    assert {row.attempts for row in everywhere(OutboxJob)} == {0}


def test_jobs_that_compute_are_not_all_started_at_once():
    running, counts = set(), []

    @job(name="test.compute")
    def compute():
        running.add(current_job().id)
        counts.append(len(running))
        until = time.thread_time() + 0.08
        while time.thread_time() < until:
            pass
        running.discard(current_job().id)

    enqueue(compute, times=40)
    drain()
    assert (all_processed(OutboxJob), max(counts) < 20) == (True, True)


def test_a_worker_limit_is_shared_fairly_and_spares_other_jobs():
    order, running, counts = [], set(), []

    @job(name="test.capped", worker_limit=2)
    def capped():
        running.add(current_job().id)
        counts.append(len(running))
        order.append(current_job().workspace)
        wait_until(lambda: traces("job"))
        running.discard(current_job().id)

    for workspace, times in {"a": 1, "m": 30, "z": 30}.items():
        enqueue(capped, times, workspace)
    send_errand()
    drain()
    assert (max(counts), "a" in order[:6], all_processed(OutboxJob)) == (2, True, True)


def test_a_worker_refuses_to_run_inside_a_transaction():
    with transaction.atomic(), pytest.raises(CommandError, match="cannot run in a transaction"):
        drain()


@pytest.mark.skipif(django.VERSION >= (6,), reason="TASKS is Django's own setting there.")
def test_a_hosts_own_setting_called_tasks_is_left_alone(settings):
    settings.TASKS, declared = ["water the plants"], set(registry.jobs)
    apps.get_app_config("outbox").ready()
    assert set(registry.jobs) == declared
