"""Runs contenders in their own processes, each on a database of its own."""

import json
import os
import subprocess
import sys
import tempfile
import time
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from threading import Timer
from urllib.parse import quote

from forge.local.postgres import NAME, Cluster

ROOT = Path(__file__).resolve().parents[1]
PEER_PYTHON = str(ROOT / "benchmarks/.venv/bin/python")
TIMEOUT = 600


@dataclass(frozen=True)
class Contender:
    name: str
    command: tuple[str, ...]
    unfinished: str  # SQL that finds a row for as long as any work is not recorded as done.
    options: dict = field(default_factory=dict)


class Server:
    def __init__(self, cluster):
        self.cluster = cluster

    def url(self, database):
        host = quote(self.cluster.django_config()["HOST"], safe="")
        return f"postgres:///{database}?host={host}&user={NAME}"

    @contextmanager
    def copy_of(self, template, name="bench"):
        with self.cluster.connect() as admin:
            admin.execute(f"CREATE DATABASE {name} TEMPLATE {template}")
            admin.execute("CHECKPOINT")
            try:
                yield name
            finally:
                admin.execute(f"DROP DATABASE {name} WITH (FORCE)")

    @contextmanager
    def step(self, contender, database, name):
        """Run one of a contender's steps, and yield its process."""
        env = os.environ | {
            "BENCH_URL": self.url(database),
            "BENCH_OPTIONS": json.dumps(contender.options),
        }
        command = [*contender.command, name]
        with started(command, env) as process:
            yield process

    @contextmanager
    def filled(self, contender, name):
        """Yield a database that holds the contender's backlog, to copy for each run."""
        with self.copy_of("template0", name):
            with self.step(contender, name, "fill") as process:
                if process.wait():
                    sys.exit(f"{contender.name} could not fill its queue.")
            with self.cluster.connect(name) as connection:
                connection.execute("VACUUM ANALYZE")
            yield name

    def report(self, module, step, **options):
        """Run a step of one of our own drivers on a new database, and pass on what it prints."""
        contender = Contender(module, (sys.executable, "-m", module), "", options)
        with self.copy_of("template0") as database, self.step(contender, database, step) as process:
            for line in process.stdout:
                print(line.decode(), end="", flush=True)
            if process.wait():
                sys.exit(f"{module} failed.")

    def drain_rate(self, contender, template):
        """Time from the first handler call until the database shows every row done."""
        with (
            self.copy_of(template) as database,
            self.cluster.connect(database) as connection,
            self.step(contender, database, "work") as worker,
        ):
            first, _ = hear(worker), hear(worker)
            while connection.execute(f"{contender.unfinished} LIMIT 1").rowcount:
                if worker.poll() is not None:
                    sys.exit(f"{contender.name} stopped before it had recorded its work.")
                time.sleep(0.005)
            return contender.options["count"] / (time.monotonic() - first)


@contextmanager
def started(command, env=None):
    with subprocess.Popen(command, cwd=ROOT, env=env, stdout=subprocess.PIPE) as process:
        deadline = Timer(TIMEOUT, process.kill)
        deadline.start()
        try:
            yield process
        finally:
            deadline.cancel()
            process.kill()


def child(module, *arguments):
    return started([sys.executable, "-m", module, *arguments])


def hear(process):
    for line in process.stdout:
        if line.startswith(b"@"):
            return json.loads(line[1:])
    sys.exit(f"{process.args} ended early.")


@contextmanager
def server():
    with tempfile.TemporaryDirectory(prefix="forge-bench-") as folder:
        cluster = Cluster(Path(folder) / "postgres")
        with cluster.running():
            yield Server(cluster)
