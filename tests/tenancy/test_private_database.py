"""The private PostgreSQL that `manage.py` sets up when no DATABASE_URL names another."""

import subprocess
import sys

from tests.support.machine import Machine
from tests.support.processes import ROOT

DIE_WHILE_MIGRATING = """
import os
from django.db.migrations.recorder import MigrationRecorder
from forge.local.cli import main

record = MigrationRecorder.record_applied
MigrationRecorder.record_applied = lambda self, app, name: (
    os._exit(9) if app == "outbox" else record(self, app, name)
)
main()
"""


def test_any_command_finishes_a_first_run_that_was_killed(tmp_path):
    machine = Machine(tmp_path)
    command = [sys.executable, "-c", DIE_WHILE_MIGRATING, "outbox_status"]
    try:
        assert subprocess.run(command, cwd=ROOT, env=machine.env).returncode == 9
        result = machine.manage("migrate", "--check")
        assert result.returncode == 0, result.stderr
    finally:
        machine.switch_off()
