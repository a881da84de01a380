"""`manage.py` as a new user runs it: no settings, and a PostgreSQL of its own."""

import os
import signal
import socket
import subprocess
import sys
from unittest import mock

import pytest
import requests
from django.core.exceptions import ImproperlyConfigured

from forge.local.postgres import Cluster
from forge.site.environment import read_env_file
from tests.support.basics import free_port, wait_until
from tests.support.machine import Machine
from tests.support.processes import ROOT


@pytest.fixture
def machine(tmp_path):
    machine = Machine(tmp_path)
    yield machine
    machine.switch_off()


@pytest.mark.slow
def test_up_shows_the_trip_survives_kill_9_and_stops_everything_on_ctrl_c(machine):
    port = free_port()
    first, shown = machine.up(port)
    for step in ("event ", "notification ", "email ", "signature verified", "Log in  demo / "):
        assert step in shown
    assert (
        machine.data.stat().st_mode & 0o077,
        (machine.data / "postgres").stat().st_mode & 0o077,
    ) == (0, 0)
    token = machine.manage("create_user", "ada", "ada@example.test").stdout.splitlines()[-1]
    assert "already running" in machine.manage("up", "--port=0").stderr

    first.kill()
    second, shown = machine.up(port)
    assert "commented" not in shown
    with requests.Session() as session:
        session.trust_env = False
        headers = {"Authorization": f"token {token}"}
        assert session.get(f"http://127.0.0.1:{port}/api/v3/user", headers=headers).ok
        assert session.get(f"http://127.0.0.1:{port}/static/admin/css/base.css").ok

    with Cluster(machine.data / "postgres").connect() as admin:
        logins = admin.execute("SELECT usename FROM pg_stat_activity WHERE datname = 'forge'")
        assert set(logins) == {("forge_app",)}

    Cluster(machine.data / "postgres").stop("immediate")
    wait_until(lambda: machine.database_is_up)
    assert len(machine.processes()) > 3
    second.send_signal(signal.SIGINT)
    assert second.wait(60) == 0
    assert not machine.database_is_up
    wait_until(lambda: not machine.processes())

    assert "already taken" in machine.manage("create_user", "ADA", "ada@example.test").stderr
    assert machine.manage("up", "--check").returncode == 0
    assert not machine.database_is_up


@pytest.mark.slow
def test_check_fails_if_something_does_not_arrive(machine):
    impatient = (
        "import django; django.setup(); from forge.local import cli, demo; "
        "demo.ARRIVAL_TIMEOUT = 8; cli.main()"
    )
    env = machine.env | {"EMAIL_URL": f"smtp://127.0.0.1:{free_port()}"}
    command = [sys.executable, "-c", impatient, "up", "--check"]
    result = subprocess.run(command, cwd=ROOT, env=env, capture_output=True, text=True, timeout=120)
    assert result.returncode == 1
    assert "Missing: email." in result.stderr


def test_a_busy_port_gets_one_clear_line(machine):
    with socket.create_server(("127.0.0.1", 0)) as busy:
        result = machine.manage("up", f"--port={busy.getsockname()[1]}")
    [line] = result.stderr.splitlines()
    assert (result.returncode, "Address already in use" in line) == (1, True)


def test_a_missing_postgresql_gets_one_clear_line(machine):
    (machine.data / "postgres").mkdir(parents=True)
    (machine.data / "postgres" / "PG_VERSION").write_text("99\n")
    [line] = machine.manage("up", "--port=0").stderr.splitlines()
    assert "PostgreSQL 99 is not installed" in line


@pytest.mark.parametrize(
    "wrong",
    [{"SITE_URL": "forge.example.com"}, {"DATABASE_URL": "sqlite:///x"}, {"EMAIL_URL": "x"}],
)
def test_a_mistyped_setting_gets_one_line_that_names_it(machine, wrong):
    [line] = machine.manage("check", **wrong).stderr.splitlines()
    assert next(iter(wrong)) in line


def test_the_defaults_are_fit_to_deploy(machine):
    arguments = ["check", "--deploy", "--fail-level=WARNING"]
    result = machine.manage(*arguments, SITE_URL="https://forge.example.com")
    assert result.returncode == 0, result.stderr


@pytest.mark.parametrize(
    ("line", "value"),
    [
        ("\ufeffexport  a_name = two words \r", "two words"),
        ("A_NAME= # to be filled in", ""),
        ("A_NAME=p#ss=word # a comment", "p#ss=word"),
        ('A_NAME = "a # b"  # a comment', "a # b"),
        ("# A_NAME=off", None),
    ],
)
def test_an_env_file_is_read_as_people_write_it(tmp_path, line, value):
    (tmp_path / ".env").write_text(f"{line}\n")
    with mock.patch.dict(os.environ):
        read_env_file(tmp_path / ".env")
        assert os.environ.get("A_NAME") == value


@pytest.mark.parametrize(
    ("saved", "complaint"), [(b"\nA_NAME: 1", "line 2"), ("A=1".encode("utf-16"), "UTF-8")]
)
def test_an_env_file_that_cannot_be_read_is_refused(tmp_path, saved, complaint):
    (tmp_path / ".env").write_bytes(saved)
    with pytest.raises(ImproperlyConfigured, match=complaint):
        read_env_file(tmp_path / ".env")
