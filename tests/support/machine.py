"""A DATA_DIR with a PostgreSQL of its own, and `manage.py` run against it with no settings."""

import os
import subprocess
import sys
from contextlib import suppress
from pathlib import Path

from forge.local.postgres import Cluster
from tests.support.basics import wait_until
from tests.support.processes import ROOT


class Machine:
    def __init__(self, folder):
        self.folder = folder
        self.data = folder / f"a long name with spaces {'x' * 80}"
        self.env = os.environ | {
            "DATA_DIR": str(self.data),
            "DJANGO_SETTINGS_MODULE": "forge.site.settings",
            "SECRET_KEY": "",
        }
        self.started = []

    def manage(self, *arguments, **env):
        command = [sys.executable, ROOT / "manage.py", *arguments]
        options = {"capture_output": True, "text": True, "timeout": 120}
        return subprocess.run(command, cwd=self.folder, env=self.env | env, **options)

    def up(self, port):
        log = self.folder / f"up-{len(self.started)}.log"
        with log.open("w") as output:
            command = [sys.executable, ROOT / "manage.py", "up", f"--port={port}"]
            process = subprocess.Popen(command, env=self.env, stdout=output, stderr=output)
        self.started.append(process)
        wait_until(lambda: "Serving" in log.read_text() or process.poll() is not None, 90)
        return process, log.read_text()

    def processes(self):
        """Return the ids of the processes that were started with this DATA_DIR."""
        found = []
        for process in Path("/proc").glob("[0-9]*"):
            with suppress(OSError):
                if bytes(self.data) in (process / "environ").read_bytes():
                    found.append(process.name)
        return found

    @property
    def database_is_up(self):
        return (self.data / "postgres" / "postmaster.pid").exists()

    def postgres_program(self, name):
        return Cluster(self.data / "postgres").program(name)

    def switch_off(self):
        for process in self.started:
            process.kill()
            process.wait()
        Cluster(self.data / "postgres").stop("immediate")
