"""Code that works when it is called directly works in a job or a consumer, and leaves nothing."""

import asyncio
import threading
import time
from datetime import UTC, datetime
from typing import Any, Literal
from zoneinfo import ZoneInfo

import pytest
from asgiref.sync import async_to_sync, sync_to_async
from django.db import connection

from outbox._operations.status import status
from outbox._queue import registry
from outbox.batching import in_batches
from outbox.consumers import consumer
from outbox.events import Event, publish
from outbox.jobs import current_job, job
from outbox.models import OutboxEvent, OutboxJob
from outbox.scopes import move_scope
from tenancy.transaction import unit_of_work
from tests.lab.acts import mark
from tests.lab.events import Poked
from tests.lab.jobs import bare_errand
from tests.lab.models import Org
from tests.support.basics import everywhere, sql, unguarded_sql, wait_until
from tests.support.queue import (
    all_done,
    all_processed,
    attempts,
    change_rows,
    drain,
    marks,
    only,
    poke,
    send_errand,
    send_errands,
    traces,
)

pytestmark = pytest.mark.usefixtures("commits")


@pytest.fixture(params=["consumer", "job"])
def run_in_each(request):
    """Have the function called once in each of some workspaces, one after another."""

    def run(function, workspaces):
        registry.consumers.pop("lab.trace")
        consumer(Poked, name="test.call")(lambda event: function())
        as_job = job(name="test.call")(lambda: function())
        for workspace in workspaces:
            with unit_of_work(workspace):
                publish(Poked()) if request.param == "consumer" else as_job.enqueue()
        drain("--concurrency=1")
        return everywhere(OutboxEvent) + everywhere(OutboxJob)

    return run


@pytest.mark.parametrize("execute", [sql, unguarded_sql], ids=["Django's cursor", "psycopg's"])
def test_the_next_tenant_sees_no_session_state_and_no_thread_local(run_in_each, settings, execute):
    settings.OUTBOX_JOB_CONNECTIONS = 1
    local, seen = threading.local(), []

    def litter():
        temporary = sql("SELECT to_regclass('scratch')::text")[0][0]
        seen.append((sql("SHOW work_mem")[0][0], temporary, getattr(local, "tenant", None)))
        local.tenant = "someone"
        execute("SET work_mem = '77MB'")
        unguarded_sql("CREATE TEMPORARY TABLE scratch ()")
        assert sql("SHOW work_mem") == [("77MB",)]

    rows = run_in_each(litter, "abc")
    assert {row.state for row in rows} == {"processed"}
    assert seen == [("4MB", None, None)] * 3


@pytest.mark.parametrize(
    "run", [lambda main: asyncio.run(main()), lambda main: async_to_sync(main)()]
)
def test_async_code_keeps_its_session_and_leaves_none_to_the_next_tenant(run_in_each, run):
    execute, seen = sync_to_async(sql), []

    async def main():
        seen.append(await execute("SHOW work_mem"))
        await execute("SET work_mem = '77MB'")
        assert await execute("SHOW work_mem") == [("77MB",)]
        assert await Org.objects.acount() == 0

    rows = run_in_each(lambda: run(main), "abc")
    assert ({row.last_error for row in rows}, seen) == ({""}, [[("4MB",)]] * 3)


class Falsy(Exception):
    def __len__(self):
        return 0


class Hostile(Exception):
    def __getattr__(self, name):
        raise KeyError(name)


@pytest.mark.parametrize("kind", [Falsy, Hostile, KeyboardInterrupt, GeneratorExit])
def test_any_exception_is_a_failure(run_in_each, kind):
    def fail():
        raise kind("the real error")

    [row] = run_in_each(fail, "a")
    assert (row.state, row.attempts) == ("scheduled", 1)
    assert row.last_error.endswith(f"{kind.__name__}: the real error")


def test_a_session_lock_keeps_other_jobs_out():
    inside, counts = set(), []

    @job(name="test.exclusive")
    def exclusive():
        sql("SELECT pg_advisory_lock(1)")
        inside.add(current_job().id)
        time.sleep(0.05)
        counts.append(len(inside))
        inside.remove(current_job().id)
        assert sql("SELECT pg_advisory_unlock(1)") == [(True,)]

    with unit_of_work("a"):
        for _ in range(4):
            exclusive.enqueue()
    drain()
    assert (counts, all_processed(OutboxJob)) == ([1] * 4, True)


def test_a_job_can_use_psycopgs_connection_and_iterate_in_chunks(monkeypatch):
    monkeypatch.setitem(connection.settings_dict, "DISABLE_SERVER_SIDE_CURSORS", False)
    Org.objects.bulk_create(Org() for _ in range(5))

    @job(name="test.raw")
    def raw():
        assert sum(Org.objects.count() for _ in Org.objects.iterator(chunk_size=2)) == 25
        mine = connection.connection
        assert mine.execute("SELECT pg_backend_pid()").fetchall() == sql("SELECT pg_backend_pid()")
        assert mine is connection.connection

    with unit_of_work("a"):
        raw.enqueue()
    drain()
    assert all_processed(OutboxJob), only(OutboxJob).last_error


def test_a_call_can_fork_and_query_from_its_children(processes):
    send_errands("fork", 2)
    poke("fork_only", "")
    send_errand("abandon_pool")
    processes.worker()
    wait_until(all_done)
    assert (attempts(), traces(), traces("job")) == ({0}, [0, 1], [0, 0, 0])


@pytest.mark.parametrize("newer", [{"mode": "fast", "colour": "red"}, {"mode": "thorough"}])
def test_a_job_from_a_later_release_waits_visibly_for_a_worker_that_can_read_it(newer):
    ran = []

    def declare_new():
        @job(name="test.scan")
        def scan(*, mode: Literal["fast", "thorough"], colour: str = ""):
            ran.append(mode)

        return scan

    with unit_of_work("a"):
        declare_new().enqueue(**newer)
    del registry.jobs["test.scan"]

    @job(name="test.scan")
    def old_scan(*, mode: Literal["fast"]):
        raise AssertionError

    for _ in range(2):
        drain()
    row = only(OutboxJob)
    assert (row.state, row.attempts) == ("held", 0)
    assert list(newer)[-1] in row.last_error
    assert not status("default").healthy

    del registry.jobs["test.scan"]
    declare_new()
    drain()
    assert (ran, all_processed(OutboxJob)) == ([newer["mode"]], True)


def test_a_job_whose_arguments_no_release_could_read_fails():
    send_errand()
    change_rows(OutboxJob, payload={"number": "seven"})
    drain()
    assert (only(OutboxJob).attempts, "number" in only(OutboxJob).last_error) == (1, True)


REPEATED_HOUR = datetime(2026, 10, 25, 0, 30, tzinfo=UTC).astimezone(ZoneInfo("Europe/Berlin"))


@pytest.mark.parametrize("value", [{"zebra": 1, "a": {"y": 1, "x": 2}}, 1e16, [1e-7, -0.0], "1e5"])
def test_a_payload_arrives_as_it_was_sent(value):
    arrived = []

    class Sent(Event, type="test.sent"):
        at: datetime
        value: Any

    @job(name="test.receive")
    def receive(*, at: datetime, value: Any):
        arrived.append((at.isoformat(), repr(value)))

    consumer(Sent, name="test.receive")(lambda event: receive(**dict(event.payload)))
    with unit_of_work("a"):
        publish(Sent(at=REPEATED_HOUR, value=value))
        receive.enqueue(at=REPEATED_HOUR, value=value)
    drain()
    assert arrived == [("2026-10-25T02:30:00+02:00", repr(value))] * 2


@pytest.mark.parametrize(
    ("script", "runs"), [("query:1 mark:ran wait:go", 1), ("mark:ran wait:go query:1", 2)]
)
def test_a_job_that_is_moved_while_it_runs_runs_again_only_if_it_may_have_missed_its_rows(
    processes, script, runs
):
    send_errand(script, job=bare_errand)
    change_rows(OutboxJob, scope="7")
    processes.worker()
    wait_until(lambda: marks("ran"))
    with unit_of_work("a", "b"):
        move_scope("7", "a", "b")
    later = send_errand()
    wait_until(lambda: everywhere(OutboxJob.objects.filter(pk=later, state="processed")))
    assert len(marks("ran")) == 1
    mark("go")
    wait_until(lambda: all_processed(OutboxJob))
    assert len(marks("ran")) == runs


def test_a_failed_shared_batch_is_tried_again_on_each_jobs_own_clock():
    everyone = threading.Barrier(10)

    @in_batches
    def slowly(numbers):
        time.sleep(0.2)
        return [1 / number for number in numbers]

    @job(name="test.batched", timeout=0.9)
    def batched(*, number: int):
        everyone.wait(30)
        slowly(number)

    for number in [*range(1, 6), 0, *range(6, 10)]:
        with unit_of_work(f"w{number}"):
            batched.enqueue(number=number)
    drain()
    assert [row.cause for row in everywhere(OutboxJob) if row.attempts] == ["ZeroDivisionError"]
