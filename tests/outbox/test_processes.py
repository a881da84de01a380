"""Real workers: several at once, stopped, and watched by systemd."""

import os
import pty
import signal
import socket
import subprocess
import sys
import time
from itertools import accumulate
from pathlib import Path

import pytest

from outbox.events import publish_many
from outbox.models import OutboxEvent, OutboxJob, Worker
from tenancy.transaction import unit_of_work
from tests.lab.acts import mark
from tests.lab.events import Poked
from tests.lab.jobs import errand, limited_errand
from tests.lab.models import Trace
from tests.support.basics import everywhere, require_program, wait_until
from tests.support.processes import LEASE, ROOT
from tests.support.queue import all_processed, marks, only, poke, send_errand, states, traces


def test_four_workers_handle_10_000_events_once_each(processes):
    workers = [processes.worker(OUTBOX_LEASE=20) for _ in range(4)]
    for worker in workers:
        worker.ready()
    with unit_of_work(f"w{n}" for n in range(20)):
        for n in range(20):
            events = (Poked(number=k, script="mark:ran") for k in range(n, 10_000, 20))
            publish_many(events, workspace=f"w{n}")
    wait_until(lambda: len(marks("ran")) >= 10_000 and all_processed(), timeout=90)
    assert traces() == list(range(10_000))
    assert len(marks("ran")) == 10_000
    assert len({pid for pid, _ in marks("ran")}) > 1


def test_a_wake_up_beats_the_poll(processes):
    processes.start(["-c", NEVER_POLLS, "drain_outbox"], {"OUTBOX_LEASE": 5})
    wait_until(Worker.objects.filter(listening=True).exists)
    for count in range(1, 21):  # In quick succession, so that some send no wake-up.
        poke("", workspace=f"w{count}")
    send_errand()
    wait_until(lambda: all_processed() and all_processed(OutboxJob))


NEVER_POLLS = """
import django
django.setup()
from django.core.management import execute_from_command_line
from outbox._worker import loops
loops.POLL = 3600
execute_from_command_line()
"""


def test_polling_delivers_what_no_wake_up_announced(processes, settings):
    settings.OUTBOX_WAKEUPS = False
    processes.worker()
    wait_until(Worker.objects.filter(listening=True).exists)
    poke("")
    wait_until(all_processed)


def test_events_are_not_held_up_by_slow_jobs(processes):
    for _ in range(3):
        send_errand("mark:started wait:never")
    processes.worker("--concurrency=2")
    wait_until(lambda: len(marks("started")) == 2)
    poke("")
    wait_until(all_processed)
    assert len(marks("started")) == 2


def test_a_lanes_limit_holds_across_workers_and_spares_other_lanes(processes):
    for worker in [processes.worker(OUTBOX_LEASE=20) for _ in range(3)]:
        worker.ready()
    for _ in range(30):
        send_errand("mark:in wait:go sleep:0.01 mark:out", job=limited_errand, lane="busy")
    send_errand("mark:other", job=limited_errand, lane="quiet")
    wait_until(lambda: marks("other") and len(marks("in")) >= 2)
    mark("go")
    wait_until(lambda: all_processed(OutboxJob))

    changes = sorted([(at, 1) for _, at in marks("in")] + [(at, -1) for _, at in marks("out")])
    assert max(accumulate(change for _, change in changes)) == 2


def test_jobs_with_one_key_never_run_together_across_workers_and_the_last_one_runs(processes):
    for worker in [processes.worker(OUTBOX_LEASE=20) for _ in range(3)]:
        worker.ready()
    for number in range(150):
        with unit_of_work("a"):
            errand.using(key="k").enqueue(number=number, script="mark:in sleep:0.01 mark:out")
    wait_until(lambda: all_processed(OutboxJob))

    changes = sorted([(at, 1) for _, at in marks("in")] + [(at, -1) for _, at in marks("out")])
    assert max(accumulate(change for _, change in changes)) == 1
    ran = [trace.number for trace in everywhere(Trace)]
    assert (ran == sorted(ran), ran[-1], len(ran) < 150) == (True, 149, True)


def test_two_workers_that_deadlock_lose_no_attempt(processes):
    def lock(first, second):
        take = "query:pg_advisory_xact_lock({})".format
        return f"{take(first)} mark:{first} wait:{second} {take(second)}"

    processes.worker(OUTBOX_LEASE=20)
    poke(lock(1, 2))
    wait_until(lambda: marks("1"))
    processes.worker(OUTBOX_LEASE=20)
    poke(lock(2, 1))
    wait_until(all_processed)
    assert len(marks("1") + marks("2")) > 2
    assert ([event.attempts for event in everywhere(OutboxEvent)], traces()) == ([0, 0], [0, 0])


def test_honest_work_that_outlasts_a_lease_runs_once(processes):
    script = f"mark:ran sleep:{LEASE * 2}"
    poke(script)
    send_errand(script)
    processes.worker()
    processes.worker()
    wait_until(lambda: all_processed() and all_processed(OutboxJob))
    assert len(marks("ran")) == 2


@pytest.mark.parametrize("skew", [-600, 600])
def test_a_worker_whose_clock_is_ten_minutes_off_behaves_the_same(processes, skew):
    send_errand(f"mark:ran sleep:{LEASE * 1.5}")
    send_errand("mark:early", delay=300)
    processes.worker(module="tests.outbox.skewed_clock", env={"SKEW": str(skew)})
    wait_until(lambda: marks("ran"))
    processes.worker()
    wait_until(lambda: states(OutboxJob)["processed"])
    assert (len(marks("ran")), marks("early")) == (1, [])


def test_sigterm_lets_running_work_finish(processes):
    poke("mark:started wait:go")
    send_errand("mark:started wait:go")
    worker = processes.worker()
    wait_until(lambda: len(marks("started")) == 2)
    worker.signal(signal.SIGTERM)
    wait_until(lambda: "is stopping" in worker.log)
    mark("go")
    assert worker.wait() == 0
    assert (all_processed(), all_processed(OutboxJob), Worker.objects.count()) == (True, True, 0)


def test_sigterm_releases_what_outlasts_the_grace_period_at_no_cost(processes):
    poke("mark:started wait:never")
    send_errand("mark:started wait:never")
    worker = processes.worker("--grace=0.3")
    wait_until(lambda: len(marks("started")) == 2)
    assert worker.stop() == 0
    for row in (only(OutboxEvent), only(OutboxJob)):
        assert (row.state, row.worker_id, row.attempts, row.crashes) == ("ready", None, 0, 0)
    assert traces() == []


def test_sigterm_in_the_thick_of_a_backlog_leaves_no_row_leased(processes):
    poke(*["mark:ran"] * 20_000)
    worker = processes.worker(OUTBOX_LEASE=20)
    wait_until(lambda: len(marks("ran")) > 300)
    assert worker.stop() == 0
    rows = everywhere(OutboxEvent.objects.values_list("worker_id", "attempts", "crashes"))
    assert set(rows) == {(None, 0, 0)}
    assert states(OutboxEvent) == {"processed": len(traces()), "ready": 20_000 - len(traces())}


def test_an_idle_worker_uses_little_processor_time(processes):
    worker = processes.worker(OUTBOX_LEASE=20).ready()

    def ticks():
        stats = [Path(f"/proc/{pid}/stat").read_text().split() for pid in pids]
        return sum(int(fields[13]) + int(fields[14]) for fields in stats)

    pids = wait_until(lambda: len(worker.children) == 2 and [worker.pid, *worker.children])
    before = ticks()
    time.sleep(3)
    # Only a busy loop could fail this. The benchmarks have the real figure.
    assert (ticks() - before) / os.sysconf("SC_CLK_TCK") < 0.5


@pytest.fixture
def systemd(tmp_path):
    with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as listener:
        listener.bind(f"\0forge-test-{os.getpid()}")
        listener.settimeout(20)
        yield listener


def test_systemd_hears_of_readiness_progress_and_the_stop(processes, systemd):
    worker = processes.worker(env={"NOTIFY_SOCKET": f"@forge-test-{os.getpid()}"})
    assert systemd.recv(100).startswith(b"READY=1")
    assert Worker.objects.filter(supervisor_id=None).count() == 1
    assert systemd.recv(100) == b"WATCHDOG=1"
    worker.signal(signal.SIGTERM)
    wait_until(lambda: systemd.recv(100) == b"STOPPING=1")


def test_the_units_pass_systemd_analyze(tmp_path):
    units = []
    for unit in (ROOT / "deploy").glob("*.service"):
        units.append(tmp_path / unit.name)
        units[-1].write_text(
            unit.read_text().replace("/opt/forge/bin", str(Path(sys.executable).parent))
        )
    verify = [require_program("systemd-analyze"), "verify", *units]
    result = subprocess.run(verify, capture_output=True, text=True)
    assert (len(units), result.returncode) == (2, 0), result.stderr
    assert "forge-" not in result.stderr


def test_once_shows_progress_on_a_terminal(processes):
    poke("sleep:0.5")
    screen, terminal = pty.openpty()
    show_on_terminal = f"import os; os.dup2({terminal}, 2)\n{NEVER_POLLS}"
    worker = processes.start(["-c", show_on_terminal, "drain_outbox", "--once"], {}, fds=[terminal])
    assert worker.wait() == 0
    assert b"Events: 0 processed. Jobs: 0 processed.\r" in os.read(screen, 10_000)
    os.close(screen)
    os.close(terminal)


def test_a_slow_chore_delays_nothing(processes):
    slow_chore = """
import django, time
django.setup()
from outbox.housekeeping import chore
chore(name="test.slow")(lambda: time.sleep(60))
django.core.management.execute_from_command_line()
"""
    send_errand(delay=2)
    processes.start(["-c", slow_chore, "drain_outbox"], {})
    wait_until(lambda: all_processed(OutboxJob))


@pytest.mark.slow
def test_the_liveness_file_is_touched_again_once_it_can_be(processes, tmp_path):
    folder = tmp_path / "run"
    folder.mkdir()
    worker = processes.worker(f"--liveness-file={folder}/alive").ready()
    folder.rename(tmp_path / "gone")
    for _ in range(2):
        Worker.objects.update(listening=None)
        wait_until(Worker.objects.filter(listening=True).exists)
    folder.mkdir()
    wait_until((folder / "alive").exists)
    assert worker.is_running
