"""Real workers, with consumers and jobs that hang, hold the GIL, leak, or wait for the database."""

import signal

import pytest
from django.db import connection

from outbox.models import OutboxEvent, OutboxJob, State
from tests.lab.acts import mark
from tests.lab.events import Gathered, Rushed
from tests.lab.jobs import long_errand, rushed_errand
from tests.lab.models import Org
from tests.outbox.test_crashes import is_alive
from tests.support.basics import everywhere, wait_until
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


def send_rushed(model, script):
    return (
        poke(script, kind=Rushed)
        if model is OutboxEvent
        else send_errand(script, job=rushed_errand)
    )


def test_a_consumer_that_never_returns_fails_and_its_process_is_replaced(processes):
    poke("", "mark:stuck wait:never", "", kind=Rushed)
    worker = processes.worker()
    wait_until(lambda: traces() == [0, 2])
    stuck = everywhere(OutboxEvent)[1]
    assert "timeout of 0.5 s" in stuck.last_error
    assert "in wait" in stuck.errors[0]["traceback"]
    wait_until(lambda: marks("stuck")[0][0] not in worker.children)
    assert worker.is_running


def test_a_job_that_never_returns_fails_after_the_rest_of_its_process_has_ended(processes):
    stuck = send_errand("mark:stuck wait:never", job=rushed_errand)
    send_errand("mark:slow wait:go")
    worker = processes.worker()
    wait_until(lambda: "another takes over" in worker.log)
    send_errand("mark:later")
    wait_until(lambda: marks("later"))
    assert marks("later")[0][0] != marks("stuck")[0][0]
    assert len(marks("stuck")) == 1  # Its retry does not run beside it.
    mark("go")
    wait_until(lambda: states(OutboxJob)["processed"] == 2 and attempts(pk=stuck) != {0})
    assert "TimeoutError" in everywhere(OutboxJob)[0].last_error
    assert (len(marks("slow")), worker.is_running) == (1, True)


def test_the_timeout_covers_a_commit_hook(processes):
    poke("mark:ran hook:wait:never", "", kind=Rushed)
    worker = processes.worker()
    wait_until(lambda: all_processed() and marks("ran")[0][0] not in worker.children)
    assert (traces(), attempts()) == ([0, 1], {0})


def test_a_slow_commit_hook_of_a_batch_is_not_cut_off_and_holds_up_no_other(processes):
    poke("mark:ran hook:query:pg_sleep(2) hook:mark:hooked hook:wait:never", "", kind=Gathered)
    worker = processes.worker()
    wait_until(lambda: marks("hooked"))
    poke("", workspace="z", kind=Gathered)
    wait_until(all_processed)
    assert (traces(), len(marks("ran")), attempts()) == ([0, 0, 1], 1, {0})
    assert "hook failed" not in worker.log


def test_a_worker_that_is_stopping_waits_for_the_commit_hooks_of_a_slow_batch(processes):
    poke("hook:sleep:3 hook:mark:hooked", "", kind=Gathered)
    worker = processes.worker()
    wait_until(all_processed)
    assert (worker.stop(), len(marks("hooked"))) == (0, 1)


@pytest.mark.parametrize("model", [OutboxEvent, OutboxJob])
def test_a_call_stuck_in_sql_fails_with_no_replacement(processes, model):
    for _ in range(4):
        send_rushed(model, "query:pg_sleep(600)")
    send_rushed(model, "query:1")
    worker = processes.worker(OUTBOX_JOB_CONNECTIONS=4)
    wait_until(lambda: [min(row.attempts, 1) for row in everywhere(model)] == [1, 1, 1, 1, 0])
    wait_until(lambda: states(model)["processed"])
    assert {row.errors[0]["kind"] for row in everywhere(model)[:4]} == {"TimeoutError"}
    assert "takes over" not in worker.log


@pytest.mark.parametrize("model", [OutboxEvent, OutboxJob])
def test_a_call_that_waits_for_anothers_lock_loses_no_attempt(processes, cluster, model):
    org = Org.objects.create()
    send_rushed(model, f"count:{org.pk}")
    with cluster.connect(connection.settings_dict["NAME"]) as migration, migration.transaction():
        migration.execute("LOCK TABLE lab_org")
        processes.worker()
        wait_until(lambda: only(model).transient_failures >= 2)
        assert "waited for a lock" in only(model).last_error
    wait_until(lambda: all_processed(model))
    assert attempts() == {0}


def test_a_jobs_timeout_rules_its_units_of_work(processes):
    send_errand("query:pg_sleep(0.5) sleep:0.5", job=long_errand)
    processes.worker(TENANCY_STATEMENT_TIMEOUT=0.2, TENANCY_IDLE_TIMEOUT=0.2)
    wait_until(lambda: all_processed(OutboxJob))
    assert attempts() == {0}


@pytest.mark.parametrize("send", [poke, send_errand])
def test_a_call_that_holds_the_gil_for_several_leases_runs_once(processes, send):
    send(f"mark:ran hold_gil:{LEASE * 3} mark:ended", workspace="m")
    processes.worker()
    wait_until(lambda: marks("ran"))
    send("mark:other", workspace="z")
    wait_until(lambda: marks("other"))
    assert not marks("ended")
    processes.worker()
    wait_until(lambda: len(traces() + traces("job")) == 2)
    assert (len(marks("ran")), attempts()) == (1, {0})


def test_events_claimed_by_a_frozen_process_are_taken_from_it(processes):
    poke("mark:ran hold_gil:60", workspace="a")
    poke("", "", workspace="z")
    processes.worker()
    wait_until(lambda: traces() == [0, 1])
    assert marks("ran")


def test_a_call_that_holds_the_gil_past_its_timeout_is_the_only_one_blamed(processes):
    innocent = send_errand("mark:innocent wait:frozen sleep:0.1", job=rushed_errand, workspace="z")
    guilty = send_errand("wait:innocent mark:frozen hold_gil:60", job=rushed_errand)
    processes.worker()
    wait_until(lambda: attempts(pk=guilty) != {0} and state_of(OutboxJob, innocent) == "processed")
    assert attempts(pk=innocent) == {0}
    assert "TimeoutError" in everywhere(OutboxJob)[1].last_error


def test_a_neighbour_loses_no_attempt_to_a_freeze(processes):
    send_errand("mark:waiting wait:thawed", job=rushed_errand, workspace="z")
    send_errand("wait:waiting hold_gil:0.9 mark:thawed")
    processes.worker()
    wait_until(lambda: all_processed(OutboxJob))
    assert attempts() == {0}


def test_sigterm_is_answered_while_a_call_holds_the_gil(processes):
    send_errand("mark:ran hold_gil:60")
    worker = processes.worker("--grace=0.3")
    wait_until(lambda: marks("ran"))
    worker.signal(signal.SIGTERM)
    assert worker.wait(10) == 0
    row = only(OutboxJob)
    assert (row.state, row.worker_id, row.attempts, row.crashes) == ("ready", None, 0, 0)


def test_a_process_that_leaks_is_replaced_between_calls(processes):
    poke(*["mark:consumed leak:10 sleep:0.05"] * 20)
    send_errands("mark:ran leak:10 sleep:0.05", 20)
    processes.worker("--max-memory=50", "--concurrency=1")
    wait_until(all_done)
    for name in ("consumed", "ran"):
        assert len(marks(name)) == 20
        assert len({pid for pid, _ in marks(name)}) > 1
    assert attempts() == {0}


@pytest.mark.parametrize("model", [OutboxEvent, OutboxJob])
def test_a_quarantined_row_that_hangs_fails(processes, model):
    send_rushed(model, "mark:stuck wait:never")
    change_rows(model, state=State.QUARANTINED, crashes=1)
    worker = processes.worker()
    wait_until(lambda: only(model).attempts)
    assert "TimeoutError" in only(model).last_error
    wait_until(lambda: marks("stuck")[0][0] not in worker.children)


def test_a_program_that_a_stuck_job_waits_for_ends_with_it(processes):
    send_errand("run_program:program", job=rushed_errand)
    processes.worker()
    wait_until(lambda: only(OutboxJob).attempts)
    wait_until(lambda: not is_alive(marks("program")[0][0]))
