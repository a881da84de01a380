"""Real workers and web servers, connected to the test database."""

import json
import os
import signal
import socket
import subprocess
import sys
from contextlib import suppress
from pathlib import Path

from django.conf import settings
from django.db import connections

from forge.local.postgres import SERVING_LOGIN
from tests.support.basics import wait_until

ROOT = Path(__file__).resolve().parents[2]
LEASE = 2.0
INHERITED = ["WEBHOOKS_ALLOWED_NETWORKS", "EMAIL_HOST", "EMAIL_PORT", "EMAIL_BACKEND", "SITE_URL"]


class Process:
    def __init__(self, arguments, log, overrides, env=None, fds=()):
        self.log_path = log
        given = {name: getattr(settings, name) for name in INHERITED} | {
            "DATABASES": {
                alias: connections[alias].settings_dict | {"USER": SERVING_LOGIN}
                for alias in connections
            },
            "OUTBOX_LEASE": LEASE,
            **overrides,
        }
        env = {
            **os.environ,
            "DJANGO_SETTINGS_MODULE": "tests.settings",
            "TEST_SETTINGS": json.dumps(given),
            **(env or {}),
        }
        with log.open("w") as output:
            self.popen = subprocess.Popen(
                [sys.executable, *arguments],
                cwd=ROOT,
                env=env,
                stdout=output,
                stderr=output,
                pass_fds=fds,
                start_new_session=True,
            )
        self.pid = self.popen.pid

    @property
    def log(self):
        return self.log_path.read_text()

    @property
    def is_running(self):
        return self.popen.poll() is None

    @property
    def children(self):
        with suppress(OSError):
            listed = Path(f"/proc/{self.pid}/task/{self.pid}/children").read_text()
            return list(map(int, listed.split()))
        return []

    def ready(self):
        wait_until(lambda: "is draining" in self.log or not self.is_running)
        return self

    def signal(self, number):
        self.popen.send_signal(number)

    def signal_all(self, number):
        """Signal it and its children, as freezing or thawing their container would."""
        self.signal(number)
        for child in self.children:
            with suppress(ProcessLookupError):
                os.kill(child, number)

    def wait(self, timeout=60):
        return self.popen.wait(timeout)

    def stop(self):
        self.signal(signal.SIGTERM)
        return self.wait()

    def kill(self):
        if self.is_running:
            with suppress(ProcessLookupError):
                os.killpg(self.pid, signal.SIGKILL)
        self.popen.wait()


class Processes:
    def __init__(self, folder):
        self.folder = folder
        self.started = []

    def start(self, arguments, overrides, **options):
        log = self.folder / f"process-{len(self.started)}.log"
        self.started.append(Process(arguments, log, overrides, **options))
        return self.started[-1]

    def worker(self, *arguments, env=None, module="django", **overrides):
        return self.start(["-m", module, "drain_outbox", *arguments], overrides, env=env)

    def web(self, **overrides):
        """Start gunicorn, and return its URL."""
        with socket.create_server(("127.0.0.1", 0)) as listener:
            url = f"http://127.0.0.1:{listener.getsockname()[1]}"
            bind = f"--bind=fd://{listener.fileno()}"
            arguments = [
                "-m",
                "gunicorn",
                "forge.site.wsgi",
                bind,
                "--threads=8",
                "--no-control-socket",
            ]
            self.start(arguments, {"SITE_URL": url, **overrides}, fds=[listener.fileno()])
        return url

    def kill_all(self):
        for process in self.started:
            process.kill()
