"""Real workers that are killed, frozen, crashed, or cut off from the database."""

import os
import signal
import time
from contextlib import suppress
from pathlib import Path

import pytest
from django.db import connection

from outbox._queue.rows import FREE_TRANSIENT_FAILURES
from outbox.models import OutboxEvent, OutboxJob, Worker
from outbox.testing import skip_backoff
from tests.lab.acts import mark
from tests.lab.events import Gathered, Poked
from tests.support.basics import everywhere, sql, wait_until
from tests.support.processes import LEASE
from tests.support.queue import (
    all_done,
    all_processed,
    attempts,
    change_rows,
    marks,
    only,
    poke,
    send_errand,
    send_errands,
    state_of,
    states,
    traces,
)

pytestmark = pytest.mark.slow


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


def test_children_die_with_their_supervisor_even_if_they_hold_the_gil(processes):
    send_errand("mark:started hold_gil:60")
    worker = processes.worker()
    wait_until(lambda: marks("started"))
    children = worker.children
    worker.signal(signal.SIGKILL)
    assert len(children) >= 2
    wait_until(lambda: not any(map(is_alive, children)), timeout=10)


def is_alive(pid):
    with suppress(OSError):
        return Path(f"/proc/{pid}/stat").read_text().split()[2] != "Z"
    return False


@pytest.mark.parametrize("kind", [Poked, Gathered])
@pytest.mark.parametrize("crash", ["die", "exit:0"])
def test_an_event_that_kills_its_process_is_set_aside_and_the_others_finish(processes, crash, kind):
    poke(*[crash if n == 5 else "" for n in range(12)], kind=kind)
    send_errand("mark:started wait:go")
    worker = processes.worker()
    wait_until(lambda: skip_backoff() or states(OutboxEvent) == {"set_aside": 1, "processed": 11})
    mark("go")
    wait_until(lambda: all_processed(OutboxJob))

    events = everywhere(OutboxEvent)
    assert [event.attempts for event in events] == [5 if n == 5 else 0 for n in range(12)]
    assert "WorkerDied: Its process" in events[5].last_error
    assert traces() == [n for n in range(12) if n != 5]
    assert (len(marks("started")), worker.is_running) == (1, True)


def test_a_job_that_segfaults_among_200_is_found_while_other_work_flows(processes):
    send_errands("mark:started wait:go sleep:0.3", 200)
    worker = processes.worker()
    wait_until(lambda: len(marks("started")) == 200)
    guilty = send_errand("segfault", workspace="m")
    wait_until(lambda: len(marks("started")) > 200)
    quiet = send_errand(workspace="z")
    wait_until(lambda: state_of(OutboxJob, quiet) == "processed")
    mark("go")
    wait_until(lambda: skip_backoff() or states(OutboxJob) == {"set_aside": 1, "processed": 201})
    [row] = everywhere(OutboxJob.objects.filter(attempts__gt=0))
    assert (row.pk, row.attempts, worker.is_running) == (guilty, 3, True)
    assert "Segmentation fault" in row.last_error


@pytest.mark.parametrize("send", [poke, send_errand])
def test_a_flood_of_crashing_rows_is_kept_out_of_the_ordinary_process(processes, send):
    worker = processes.worker()
    send("die", workspace="m")
    wait_until(lambda: "isolated" in worker.log)
    send("mark:started wait:go", workspace="z")
    wait_until(lambda: marks("started"))
    for _ in range(10):
        send("mark:crashed die", workspace="m")
    wait_until(lambda: len(marks("crashed")) >= 10)
    mark("go")
    wait_until(lambda: traces() or traces("job"))
    assert len(marks("started")) == 1


def test_a_flood_of_crashing_batches_is_kept_out_of_the_ordinary_process(processes):
    worker = processes.worker()
    poke("die", workspace="m", kind=Gathered)
    wait_until(lambda: "isolated" in worker.log)
    poke("mark:started wait:go", workspace="z")
    wait_until(lambda: marks("started"))
    poke(*["mark:crashed die"] * 3, workspace="m", kind=Gathered)
    wait_until(lambda: len(marks("crashed")) >= 3)
    mark("go")
    wait_until(traces)
    assert len(marks("started")) == 1


def test_a_row_that_takes_the_whole_worker_down_every_time_is_in_the_end_blamed(processes):
    send_errand()
    Worker.objects.create(pk=1, pid=1, expires_at="2000-01-01T00:00Z")
    change_rows(OutboxJob, worker_id=1, crashes=10, attempts=2)
    processes.worker()
    wait_until(lambda: states(OutboxJob)["set_aside"])
    assert "The whole worker has died" in only(OutboxJob).last_error


def test_a_consumer_that_ends_its_own_connection_is_set_aside_and_the_others_finish(processes):
    end_it = "query:set_config('role','none',true) query:pg_terminate_backend(pg_backend_pid())"
    poke("", end_it, "")
    change_rows(OutboxEvent, attempts=4, transient_failures=FREE_TRANSIENT_FAILURES - 2)
    worker = processes.worker()
    wait_until(lambda: skip_backoff() or states(OutboxEvent)["set_aside"], timeout=60)
    assert (traces(), worker.is_running) == ([0, 2], True)


def test_a_frozen_worker_that_wakes_after_a_takeover_is_refused(processes):
    poke("mark:started wait:go")
    send_errand("mark:started wait:go")
    sleeper = processes.worker()
    wait_until(lambda: len(marks("started")) == 2)
    sleeper.signal_all(signal.SIGSTOP)
    mark("go")
    processes.worker()
    wait_until(all_done)
    finished = [(row.processed_at, row.errors) for row in (only(OutboxEvent), only(OutboxJob))]

    sleeper.signal_all(signal.SIGCONT)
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


@pytest.mark.parametrize("down_for", [0, LEASE * 2], ids=["restart", "longer than the lease"])
def test_workers_sit_out_an_outage_at_no_cost(processes, cluster, down_for):
    poke("mark:started wait:go")
    send_errand("mark:started wait:go")
    workers = [processes.worker(), processes.worker()]
    wait_until(
        lambda: (
            len(marks("started")) == 2 and Worker.objects.filter(supervisor_id=None).count() == 2
        )
    )
    connection.close()
    cluster.stop("immediate")
    try:
        mark("go")
        time.sleep(down_for)
    finally:
        cluster.start()

    wait_until(all_done)
    Worker.objects.update(listening=None)
    wait_until(lambda: Worker.objects.filter(listening=True, supervisor_id=None).count() == 2)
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
    ("kind", "after"),
    [
        ("events", b"SET worker_id"),
        ("events", b"outbox_record_events"),
        ("jobs", b"SET worker_id"),
        ("jobs", b"SET state = 'processed'"),
    ],
)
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


def test_a_child_that_is_told_to_stop_is_replaced_while_its_jobs_end(processes):
    send_errand("mark:slow wait:go")
    processes.worker()
    [(child, _)] = wait_until(lambda: marks("slow"))
    os.kill(child, signal.SIGTERM)
    wait_until(lambda: Worker.objects.count() == 4)
    later = send_errand(workspace="z")
    wait_until(lambda: state_of(OutboxJob, later) == "processed")
    mark("go")
    wait_until(lambda: all_processed(OutboxJob))
    assert len(marks("slow")) == 1
