"""Real workers that are killed, frozen, wedged, or cut off from the database."""

import signal
import time

import pytest
from django.db import connection

from outbox.models import OutboxEvent, OutboxJob, Worker
from outbox.testing import skip_backoff
from tests.lab.acts import mark
from tests.lab.events import Rushed
from tests.lab.jobs import rushed_errand
from tests.support.basics import everywhere, sql, wait_until
from tests.support.processes import LEASE
from tests.support.queue import (
    all_processed,
    change_rows,
    marks,
    only,
    poke,
    send_errand,
    states,
    traces,
)


def all_done():
    return all_processed() and all_processed(OutboxJob)


def attempts():
    return {row.attempts for row in everywhere(OutboxEvent) + everywhere(OutboxJob)}


def via(proxy):
    return {"default": connection.settings_dict | {"PORT": proxy.port}}


@pytest.mark.parametrize("earlier_failures", [0, 2], ids=["first attempt", "job's last attempt"])
def test_after_sigkill_another_worker_finishes_the_rows_at_no_cost(processes, earlier_failures):
    poke("mark:started wait:go")
    send_errand("mark:started wait:go")
    for model in (OutboxEvent, OutboxJob):
        change_rows(model, attempts=earlier_failures)
    victim = processes.worker()
    wait_until(lambda: len(marks("started")) == 2)
    victim.kill()
    mark("go")
    processes.worker()
    wait_until(all_done)
    assert (traces(), traces("job"), attempts()) == ([0], [0], {earlier_failures})


def restart_until(processes, condition):
    """Play systemd, and skip the waits for the lease and the back-off."""
    for _ in range(12):
        if not any(process.is_running for process in processes.started):
            Worker.objects.update(expires_at="2000-01-01T00:00Z")
            processes.worker()
        wait_until(lambda: skip_backoff() or condition() or not processes.started[-1].is_running)
        if condition():
            return
    raise AssertionError("The worker kept dying.")


def test_an_event_that_kills_the_process_is_set_aside_and_the_others_finish(processes):
    poke(*["die" if n == 5 else "" for n in range(12)])
    send_errand("wait:go")  # In flight during the first crashes.
    restart_until(processes, lambda: max(e.crashes for e in everywhere(OutboxEvent)) >= 2)
    mark("go")
    restart_until(processes, lambda: states(OutboxEvent)["set_aside"])
    wait_until(lambda: all_processed(OutboxJob))

    events = everywhere(OutboxEvent)
    assert [event.attempts for event in events] == [5 if n == 5 else 0 for n in range(12)]
    assert "WorkerDied" in events[5].last_error
    wait_until(lambda: traces() == [n for n in range(12) if n != 5])
    assert only(OutboxJob).attempts == 0


def test_a_job_that_kills_the_process_is_set_aside_and_the_others_finish(processes):
    for n in range(6):
        send_errand("die" if n == 2 else "sleep:0.2")
    restart_until(processes, lambda: states(OutboxJob) == {"set_aside": 1, "processed": 5})
    assert [row.attempts for row in everywhere(OutboxJob)] == [0, 0, 3, 0, 0, 0]


def test_a_consumer_that_ends_its_own_connection_is_set_aside_and_the_others_finish(processes):
    poke(
        "", "query:set_config('role','none',true) query:pg_terminate_backend(pg_backend_pid())", ""
    )
    worker = processes.worker()
    wait_until(lambda: skip_backoff() or states(OutboxEvent)["set_aside"], timeout=60)
    assert (traces(), worker.is_running) == ([0, 2], True)


def test_a_frozen_worker_that_wakes_after_a_takeover_is_refused(processes):
    poke("mark:started wait:go")
    send_errand("mark:started wait:go")
    sleeper = processes.worker()
    wait_until(lambda: len(marks("started")) == 2)
    sleeper.signal(signal.SIGSTOP)
    mark("go")
    processes.worker()
    wait_until(all_done)
    finished = [(row.processed_at, row.errors) for row in (only(OutboxEvent), only(OutboxJob))]

    sleeper.signal(signal.SIGCONT)
    wait_until(lambda: "taken for dead" in sleeper.log)
    assert sleeper.stop() == 0
    assert traces() == [0]
    assert [
        (row.processed_at, row.errors) for row in (only(OutboxEvent), only(OutboxJob))
    ] == finished


def test_the_fence_refuses_a_live_transaction_whose_lease_was_taken(processes):
    """Freezing also gets the transaction killed. Here only the fence stands in the way."""
    poke("mark:started wait:go")
    send_errand("mark:started wait:go")
    worker = processes.worker()
    wait_until(lambda: len(marks("started")) == 2)
    for model in (OutboxEvent, OutboxJob):
        change_rows(model, worker_id=-1)
    mark("go")
    assert worker.stop() == 0
    assert (traces(), states(OutboxEvent), states(OutboxJob)) == ([], {"ready": 1}, {"ready": 1})


def test_a_consumer_that_never_returns_fails_and_the_worker_exits(processes):
    poke("", "wait:never", "", kind=Rushed)
    worker = processes.worker()
    assert worker.wait() == 1
    events = everywhere(OutboxEvent)
    assert [(event.attempts, event.worker_id) for event in events] == [
        (0, None),
        (1, None),
        (0, None),
    ]
    assert "timeout of 0.5 s" in events[1].last_error
    assert "in wait" in events[1].errors[0]["traceback"]


def test_a_job_that_never_returns_fails_and_the_worker_exits_after_the_rest(processes):
    send_errand("wait:never", job=rushed_errand)
    send_errand("sleep:5 mark:outlasted wait:go")
    worker = processes.worker("--grace=0.1")
    wait_until(lambda: marks("outlasted"))
    poke("")
    wait_until(all_processed)  # Events still flow, past the timeout and the grace period.
    mark("go")
    assert worker.wait() == 1
    stuck, other = everywhere(OutboxJob)
    assert ("TimeoutError" in stuck.last_error, other.state) == (True, "processed")


def test_a_consumer_stuck_in_sql_fails_without_a_restart(processes):
    poke("query:pg_sleep(60)", "", kind=Rushed)
    worker = processes.worker()
    wait_until(lambda: traces() == [1] and everywhere(OutboxEvent)[0].attempts == 2)
    assert worker.is_running


@pytest.mark.parametrize("down_for", [0, LEASE * 2], ids=["restart", "longer than the lease"])
def test_workers_sit_out_an_outage_at_no_cost(processes, cluster, down_for):
    poke("mark:started wait:go")
    send_errand("mark:started wait:go")
    workers = [processes.worker(), processes.worker()]
    wait_until(lambda: len(marks("started")) == 2 and Worker.objects.count() == 2)
    connection.close()
    cluster.stop("immediate")
    try:
        mark("go")
        time.sleep(down_for)
    finally:
        cluster.start()

    wait_until(all_done)
    Worker.objects.update(listening=None)
    wait_until(lambda: Worker.objects.filter(listening=True).count() == 2)
    assert (traces(), traces("job"), attempts()) == ([0], [0], {0})
    for worker in workers:
        assert worker.is_running
        assert len(worker.log.splitlines()) < 12


def test_ended_idle_connections_cost_nothing(processes):
    send_errand()
    processes.worker()
    wait_until(lambda: all_processed(OutboxJob))
    sql(
        "SELECT pg_terminate_backend(pid) FROM pg_stat_activity "
        "WHERE datname = current_database() AND pid <> pg_backend_pid()"
    )
    poke("")
    send_errand()
    wait_until(all_done)
    assert attempts() == {0}


@pytest.mark.parametrize("delivered", [False, True])
@pytest.mark.parametrize(
    "after", [b"SET worker_id", b"SET state = 'processed'"], ids=["claim", "finish"]
)
@pytest.mark.parametrize("kind", ["events", "jobs"])
def test_a_commit_with_no_answer_loses_and_repeats_nothing(
    processes, proxy, kind, after, delivered
):
    poke("") if kind == "events" else send_errand()
    proxy.cut(b"COMMIT", delivered=delivered, after=after)
    processes.worker("--only", kind, DATABASES=via(proxy), OUTBOX_LEASE=60)
    wait_until(lambda: all_processed(OutboxEvent if kind == "events" else OutboxJob))
    assert (proxy.cuts, traces() + traces("job"), attempts()) == (1, [0], {0})


def test_a_worker_started_during_an_outage_waits_but_once_gives_up(processes, proxy):
    proxy.is_down = True
    poke("")
    patient = processes.worker(DATABASES=via(proxy))
    once = processes.worker("--once", DATABASES=via(proxy))
    assert (once.wait(), "Traceback" in once.log) == (1, False)
    wait_until(lambda: "The database failed" in patient.log)
    proxy.is_down = False
    wait_until(all_processed)
