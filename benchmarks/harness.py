"""Runs contenders in their own processes, each on a database of its own."""

import json
import os
import subprocess
import sys
import tempfile
import time
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field, replace
from pathlib import Path
from statistics import median
from threading import Timer
from urllib.parse import quote

from forge.local.postgres import NAME, Cluster

ROOT = Path(__file__).resolve().parents[1]
RUNS = 3
TIMEOUT = 900


@dataclass(frozen=True)
class Contender:
    name: str
    command: tuple[str, ...]
    unfinished: str = ""  # SQL that finds a row for as long as any work is not recorded as done.
    options: dict = field(default_factory=dict)
    folder: Path = ROOT

    def given(self, **options):
        return replace(self, options=self.options | options)


class Server:
    def __init__(self, cluster):
        self.cluster = cluster
        self.host = cluster.django_config()["HOST"]

    def url(self, database):
        return f"postgres:///{database}?host={quote(self.host, safe='')}&user={NAME}"

    @contextmanager
    def copy_of(self, template, name="bench"):
        with self.cluster.connect() as admin:
            admin.execute(f"CREATE DATABASE {name} TEMPLATE {template} STRATEGY FILE_COPY")
            try:
                yield name
            finally:
                admin.execute(f"DROP DATABASE {name} WITH (FORCE)")

    def step(self, contender, database, name):
        """Start one of a contender's steps."""
        env = {"BENCH_URL": self.url(database), "BENCH_OPTIONS": json.dumps(contender.options)}
        return started([*contender.command, name], os.environ | env, cwd=contender.folder)

    @contextmanager
    def prepared(self, contender, step, name="prepared"):
        """Yield a database on which the step has run, to copy for each measurement."""
        with self.copy_of("template0", name):
            with self.step(contender, name, step) as process:
                if process.wait():
                    sys.exit(f"{contender.name} failed to {step}.")
            with self.cluster.connect(name) as connection:
                connection.execute("VACUUM ANALYZE")
            yield name

    def compare(self, contenders, measure, *, after="fill"):
        """Return each one's median. They take turns, so a slow minute falls on all of them."""
        with ExitStack() as stack:
            templates = [
                stack.enter_context(self.prepared(contender, after, f"template_{n}"))
                for n, contender in enumerate(contenders)
            ]

            def once(contender, template):
                with self.copy_of(template) as database:
                    return measure(self, contender, database)

            return medians(list(map(once, contenders, templates)) for _ in range(RUNS))

    def report(self, module, step, **options):
        """Run a step of one of our own drivers on a new database, and pass on what it prints."""
        contender = Contender(module, (sys.executable, "-m", module), options=options)
        with self.copy_of("template0") as database, self.step(contender, database, step) as process:
            for line in process.stdout:
                print(line.decode(), end="", flush=True)
            if process.wait():
                sys.exit(f"{module} failed.")


def drain_rate(server, contender, database):
    """Time from the first handler call until the database shows every row done."""
    with (
        server.cluster.connect(database) as connection,
        server.step(contender, database, "work") as worker,
    ):
        first = hear(worker)
        for _ in range(contender.options.get("processes", 1)):
            hear(worker)  # Each other's first call, and then that one has done its share.
        while contender.unfinished and connection.execute(contender.unfinished).rowcount:
            if worker.poll() is not None:
                sys.exit(f"{contender.name} stopped before it had recorded its work.")
            time.sleep(0.005)
        return contender.options["count"] / (time.monotonic() - first)


def medians(rounds):
    """Each round has a figure, or a tuple of figures, for each contender."""
    return [
        medians(runs) if isinstance(runs[0], tuple) else median(runs)
        for runs in zip(*rounds, strict=True)
    ]


def show(work, ours, against, theirs, unit="/s"):
    """Print a row of the table in docs/performance.md. A ratio above 1 is in our favour."""
    ratio = ours / theirs if unit == "/s" else theirs / ours
    ours, theirs = (f"{each:,.{0 if each >= 100 else 1}f}{unit}" for each in (ours, theirs))
    print(f"| {work} | {ours} | {against} | {theirs} | {ratio:.2f} |", flush=True)


@contextmanager
def started(command, env=None, **how):
    how = {"cwd": ROOT, "stdout": subprocess.PIPE} | how
    with subprocess.Popen(command, env=env, **how) as process:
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
        os.chmod(folder, 0o711)  # Under root, PostgreSQL and Gitea run as another user.
        cluster = Cluster(Path(folder) / "postgres")
        with cluster.running():
            yield Server(cluster)
