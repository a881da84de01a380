"""Real workers, with a database that is read-only, stalled, locked, restored or set up wrongly."""

import socket
import subprocess
from contextlib import closing, contextmanager

import psycopg
import pytest
from django.core.management import call_command
from django.db import connection, connections

from forge.local.postgres import SERVING_LOGIN
from outbox._queue.rows import FREE_TRANSIENT_FAILURES
from outbox.models import OutboxEvent, OutboxJob, Worker
from outbox.testing import skip_backoff
from tests.lab.acts import mark
from tests.lab.events import Gathered, Poked, Rushed
from tests.lab.jobs import rushed_errand
from tests.support.basics import everywhere, free_port, sql, unguarded_sql, wait_until
from tests.support.databases import url_of
from tests.support.pgbouncer import pgbouncer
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
    traces,
)

pytestmark = pytest.mark.slow


def databases(alias="default", **changes):
    configs = {
        each: connections[each].settings_dict | {"USER": SERVING_LOGIN} for each in connections
    }
    return configs | {alias: configs[alias] | changes}


@contextmanager
def altered(change, undo):
    unguarded_sql(change)
    try:
        yield
    finally:
        unguarded_sql(undo)


def end_workers_connections():
    sql(
        "SELECT pg_terminate_backend(pid) FROM pg_stat_activity WHERE usename = %s", [SERVING_LOGIN]
    )


def test_connections_that_were_opened_while_it_was_read_only_are_not_kept(processes):
    send_errands("mark:started wait:go", 8)
    worker = processes.worker()
    wait_until(lambda: len(marks("started")) == 8)
    setting = f"ALTER ROLE {SERVING_LOGIN} SET default_transaction_read_only = "
    with altered(setting + "on", setting + "off"):
        end_workers_connections()
        mark("go")
        poke("")
        wait_until(lambda: "failed" in worker.log)
        asked = "SELECT count(*) FROM pg_stat_activity WHERE query LIKE '%ROLLBACK%' AND usename = "
        wait_until(lambda: sql(f"{asked}'{SERVING_LOGIN}'")[0][0])
    wait_until(lambda: skip_backoff() or all_done())
    assert (attempts(), worker.is_running) == ({0}, True)


def test_connections_that_stall_are_replaced(processes, proxy):
    worker = processes.worker(DATABASES=databases(PORT=proxy.port), OUTBOX_LEASE=20)
    poke("", kind=Rushed)
    send_errand(job=rushed_errand, script="")
    wait_until(all_done)
    proxy.stall()
    poke("", kind=Rushed)
    send_errand(job=rushed_errand, script="")
    wait_until(all_done, timeout=60)
    assert (traces(), attempts()) == ([0, 0], {0})
    assert "The database failed" in worker.log
    proxy.stall()
    assert worker.stop() == 0


@pytest.mark.parametrize("send", [poke, send_errand])
def test_a_call_whose_connection_stalls_loses_no_attempt(processes, proxy, send):
    options = {"kind": Rushed} if send is poke else {"job": rushed_errand}
    send("query:pg_advisory_lock(1) mark:started wait:go query:1", **options)
    processes.worker(DATABASES=databases(PORT=proxy.port), OUTBOX_LEASE=20)
    wait_until(lambda: marks("started"))
    proxy.stall()
    mark("go")
    wait_until(lambda: len(marks("started")) > 1 and (traces() or traces("job")), timeout=60)
    assert attempts() == {0}


@pytest.mark.parametrize("code", ["53100", "58000"], ids=["full disk", "system error"])
def test_an_error_of_the_server_costs_no_attempt_and_is_shown(processes, code):
    fault = f"""
        CREATE FUNCTION fault() RETURNS trigger LANGUAGE plpgsql
        AS 'BEGIN RAISE ''could not extend file'' USING ERRCODE = ''{code}''; END';
        CREATE TRIGGER fault BEFORE INSERT ON lab_trace FOR EACH ROW EXECUTE FUNCTION fault()
    """
    poke("")
    send_errand()
    with altered(fault, "DROP FUNCTION fault CASCADE"):
        processes.worker()
        for model in (OutboxEvent, OutboxJob):
            wait_until(lambda: only(model).transient_failures >= 2)  # noqa: B023
            assert "could not extend file" in only(model).last_error
    wait_until(lambda: skip_backoff() or all_done())
    assert attempts() == {0}


def test_another_database_being_down_costs_no_attempt_and_stops_nothing_else(processes):
    poke("query_shard:1", "")
    send_errand("query_shard:1")
    worker = processes.worker(DATABASES=databases("shard", PORT=free_port(), HOST="127.0.0.1"))
    for model in (OutboxEvent, OutboxJob):
        wait_until(lambda: everywhere(model)[0].transient_failures >= 2)  # noqa: B023
        assert "Connection refused" in everywhere(model)[0].last_error
    assert (traces(), attempts()) == ([1], {0})
    assert "The database failed" not in worker.log


@pytest.mark.parametrize("kind", [Poked, Gathered])
def test_a_tenant_whose_other_database_does_not_answer_holds_up_no_other(processes, kind):
    with socket.create_server(("127.0.0.1", 0)) as silent:
        shard = {"HOST": "127.0.0.1", "PORT": silent.getsockname()[1]}
        poke("mark:connecting query_shard:1", workspace="m", kind=kind)
        processes.worker(DATABASES=databases("shard", **shard))
        wait_until(lambda: marks("connecting"))
        poke("", workspace="z", kind=kind)
        wait_until(traces)
        assert everywhere(OutboxEvent)[0].last_error == ""


def test_a_database_that_is_down_for_hours_costs_no_attempt(processes):
    send_errand("mark:tried query_shard:1")
    change_rows(OutboxJob, transient_failures=FREE_TRANSIENT_FAILURES - 1)
    processes.worker(DATABASES=databases("shard", PORT=free_port(), HOST="127.0.0.1"))
    wait_until(lambda: skip_backoff() or len(marks("tried")) > 3)
    assert attempts() == {0}


def test_a_migrations_lock_on_the_queues_costs_nothing(processes, cluster):
    poke("mark:started wait:go", kind=Rushed)
    send_errand("mark:started wait:go")
    worker = processes.worker()
    wait_until(lambda: len(marks("started")) == 2)
    with cluster.connect(connection.settings_dict["NAME"]) as migration, migration.transaction():
        migration.execute("LOCK TABLE outbox_event, outbox_job")
        mark("go")
        since = migration.execute("SELECT clock_timestamp() + interval '3 s'").fetchone()[0]
        wait_until(Worker.objects.filter(heartbeat_at__gt=since).exists)
    wait_until(all_done)
    assert (traces(), traces("job"), attempts(), worker.is_running) == ([0], [0], {0}, True)


def test_a_pooler_that_is_paused_for_longer_than_a_timeout_costs_no_attempt(processes):
    direct = connection.settings_dict
    with pgbouncer(direct, pool_size=10) as port:
        poke("mark:started wait:go query:1", kind=Rushed)
        send_errand("mark:started wait:go", job=rushed_errand)
        worker = processes.worker(DATABASES=databases(PORT=port), OUTBOX_LEASE=5)
        wait_until(lambda: len(marks("started")) == 2)
        console = url_of(direct | {"PORT": port, "NAME": "pgbouncer"})
        with closing(psycopg.connect(console)) as admin:
            admin.pgconn.send_query(b"PAUSE")  # Its answer waits for the open transactions.
            mark("go")
            wait_until(lambda: "The database failed" in worker.log)
        with closing(psycopg.connect(console)) as admin:
            admin.pgconn.exec_(b"RESUME")
        wait_until(lambda: skip_backoff() or all_done(), timeout=60)
        assert (traces(), traces("job"), attempts(), worker.stop()) == ([0], [0], {0}, 0)


def test_a_missing_right_stops_the_worker_with_one_line(processes):
    poke("")
    right = f"UPDATE ON outbox_event {{}} {SERVING_LOGIN}"
    with altered("REVOKE " + right.format("FROM"), "GRANT " + right.format("TO")):
        worker = processes.worker("-v0")
        assert worker.wait() == 1
    assert worker.log.splitlines()[-1].endswith("permission denied for table outbox_event")
    assert "Traceback" not in worker.log


def test_it_works_with_autocommit_off(processes):
    poke("")
    send_errand("query:1")
    processes.worker(DATABASES=databases(AUTOCOMMIT=False))
    wait_until(all_done)
    assert (traces(), traces("job")) == ([0], [0])


@pytest.mark.parametrize("encoding", ["LATIN1", "SQL_ASCII"])
def test_a_database_that_is_not_utf8_stops_the_worker_with_one_line(processes, encoding):
    sql(f"CREATE DATABASE narrow TEMPLATE template0 ENCODING '{encoding}'")
    try:
        worker = processes.worker(DATABASES=databases(NAME="narrow"))
        assert worker.wait() == 1
    finally:
        sql("DROP DATABASE narrow WITH (FORCE)")
    assert (
        worker.log == f"CommandError: The outbox needs a UTF8 database. This one is {encoding}.\n"
    )


def test_a_dump_that_is_restored_under_running_workers_strands_nothing(processes, cluster):
    send_errand("mark:started wait:go")
    workers = [processes.worker(), processes.worker()]
    wait_until(lambda: marks("started") and Worker.objects.count() == 6)
    url, tables = url_of(connection.settings_dict), ["-toutbox_job", "-toutbox_worker"]
    dump = subprocess.check_output([cluster.program("pg_dump"), "--data-only", *tables, url])
    mark("go")
    wait_until(lambda: all_processed(OutboxJob))
    dumped_at = Worker.objects.latest("heartbeat_at").heartbeat_at
    wait_until(lambda: Worker.objects.earliest("heartbeat_at").heartbeat_at > dumped_at)

    restore = [cluster.program("psql"), "-qX1", "-vON_ERROR_STOP=1", url]
    script = b"TRUNCATE outbox_worker, outbox_job;" + dump
    subprocess.run(restore, input=script, check=True, capture_output=True)
    wait_until(lambda: len(marks("started")) == 2 and all_processed(OutboxJob))
    assert all(worker.is_running for worker in workers)


def test_the_status_counts_a_worker_once_however_many_processes_it_has(processes, capsys):
    worker = processes.worker("--processes=3")
    wait_until(lambda: Worker.objects.count() == 7)
    call_command("outbox_status", "--json")
    assert capsys.readouterr().out.count('"silent_seconds"') == 1
    assert len(worker.children) >= 6
