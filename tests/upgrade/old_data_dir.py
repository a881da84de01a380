"""Rebuild a DATA_DIR as release 0.1.0 left it, from `input`, without running any of the forge."""

import gzip
import json
import os
import pwd
import re
import subprocess
import tarfile
from contextlib import contextmanager
from datetime import UTC, datetime, timedelta
from pathlib import Path

import psycopg

INPUT = Path(__file__).with_name("input")
FACTS = json.loads((INPUT / "facts.json").read_text())

# These are that release's, and must not follow the current code.
INITDB = ["-U", "forge", "-E", "UTF8", "--locale=C"]
INITDB += ["--auth-host=scram-sha-256", "--auth-local=trust"]
SERVER = "-c listen_addresses='' -c port=5432 -c unix_socket_directories=."

COPY = re.compile(r"^COPY public\.(\w+) \((.*?)\) FROM stdin;\n(.*?)^\\\.$", re.M | re.S)
TIMESTAMP = re.compile(r"(?!1970)\d{4}-\d\d-\d\d [\d:.]+\+00")  # The epoch marks a running total.
# Messages' ids are derived from their event's time, so it cannot move. Nor can the times that are
# compared with it, to tell who was taking part in a thread by then.
FIXED_TIMES = re.compile(
    r"outbox_event\.created_at|issues_|pulls_|notifications_(subscription|notification)\."
)


def rebuild(machine):
    """Return what the database holds, and leave its server stopped."""
    machine.data.mkdir(mode=0o700)
    with tarfile.open(INPUT / "data_dir.tar.gz") as archive:
        archive.extraction_filter = getattr(tarfile, "data_filter", None)  # From Python 3.11.4.
        archive.extractall(machine.data)
    (machine.data / "postgres").mkdir(mode=0o700)
    if owner := _server_user():
        os.chown(machine.data / "postgres", owner["user"], owner["group"])

    _as_server(machine, "initdb", *INITDB, "--no-sync")
    _as_server(machine, "pg_ctl", "start", "--wait", "-o", SERVER, "-l", "{folder}/server.log")
    _psql(machine, "postgres", "CREATE DATABASE forge")
    _psql(machine, "forge", _as_if_just_made(_dump()))
    contents = read_everything(machine)
    _as_server(machine, "pg_ctl", "stop", "--wait")
    return contents


def _dump():
    return gzip.decompress((INPUT / "database.sql.gz").read_bytes()).decode()


def _as_if_just_made(dump):
    """Otherwise, as the input aged, workers would prune its rows and its secrets would expire."""
    age = datetime.now(UTC) - datetime.fromisoformat(FACTS["made_at"])
    age -= age % timedelta(minutes=1)  # A tally's time is a whole minute.

    def move(column, value):
        if TIMESTAMP.fullmatch(value) and not FIXED_TIMES.match(column):
            return str(datetime.fromisoformat(value) + age)
        return value

    def move_rows(copy):
        table, names, rows = copy.groups()
        columns = [f"{table}.{name}" for name in names.split(", ")]
        lines = ["\t".join(map(move, columns, row.split("\t"))) for row in rows.split("\n")]
        return copy[0].replace(rows, "\n".join(lines))

    return COPY.sub(move_rows, dump)


def query(machine, statement):
    """Run it as the superuser, to whom no policy applies."""
    with (
        _cluster_folder(machine) as handle,
        psycopg.connect(host=_host(handle), port=5432, user="forge", dbname="forge") as database,
    ):
        return database.execute(statement).fetchall()


def read_everything(machine):
    """Return each table's rows, as dictionaries."""
    tables = query(machine, "SELECT tablename FROM pg_tables WHERE schemaname = 'public'")
    selects = (
        f"""SELECT '{table}', coalesce(jsonb_agg(each), '[]') FROM "{table}" AS each"""
        for (table,) in tables
    )
    return dict(query(machine, " UNION ALL ".join(selects)))


def _psql(machine, database, script):
    with _cluster_folder(machine) as handle:
        command = [machine.postgres_program("psql"), "--no-psqlrc", "--set=ON_ERROR_STOP=1"]
        command += ["--host", _host(handle), "--port=5432", "--username=forge", database]
        _run(command, input=script)


def _as_server(machine, program, *arguments):
    with _cluster_folder(machine) as handle:
        folder = f"/proc/self/fd/{handle}"
        command = [machine.postgres_program(program), "-D", folder]
        command += [argument.format(folder=folder) for argument in arguments]
        _run(command, cwd="/", pass_fds=[handle], **_server_user())


def _run(command, **options):
    done = subprocess.run(command, capture_output=True, encoding="utf-8", timeout=120, **options)
    assert done.returncode == 0, done.stderr


def _server_user():
    """PostgreSQL refuses to run as root."""
    if os.geteuid() != 0:
        return {}
    try:
        user = pwd.getpwnam("postgres")
    except KeyError:
        user = pwd.getpwnam("nobody")
    return {"user": user.pw_uid, "group": user.pw_gid, "extra_groups": []}


@contextmanager
def _cluster_folder(machine):
    """Its own path is too long for a socket, and the server's user may be unable to follow it."""
    handle = os.open(machine.data / "postgres", os.O_RDONLY)
    try:
        yield handle
    finally:
        os.close(handle)


def _host(handle):
    return f"/proc/{os.getpid()}/fd/{handle}"
