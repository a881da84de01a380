"""What a lab consumer or job is told to do, as a short script such as "mark:a sleep:2"."""

import asyncio
import ctypes
import os
import resource
import signal
import subprocess
import time
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from pathlib import Path

from asgiref.sync import sync_to_async
from django.conf import settings
from django.db import connection, connections, transaction
from django.db.models import Value
from django.db.models.functions import Concat

from outbox.errors import PermanentError
from tests.lab.models import Org


def marks_folder():
    return Path(settings.DATA_DIR) / "marks"


def perform(script):
    for step in script.split():
        verb, _, argument = step.partition(":")
        ACTS[verb](argument)


def mark(name):
    with (marks_folder() / name).open("a") as file:
        file.write(f"{os.getpid()} {time.monotonic()}\n")


def wait(name):
    until = time.monotonic() + 60
    while not (marks_folder() / name).exists() and time.monotonic() < until:
        time.sleep(0.01)


def fail(message):
    raise ValueError(message)


def give_up(message):
    raise PermanentError(message)


def needs(name):
    if not (marks_folder() / name).exists():
        give_up(f"{name} is missing")


def query(function, using="default"):
    with connections[using].cursor() as cursor:
        cursor.execute(f"SELECT {function}")


def segfault(_):
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    ctypes.string_at(0)


def count(org):
    """Lock and change a row that every workspace shares."""
    Org.objects.filter(pk=org).update(name=Concat("name", Value("+")))


def echo(number):
    with connection.cursor() as cursor:
        cursor.execute("SELECT %s FROM pg_sleep(0.01)", [number])
        return cursor.fetchone()[0]


def fork(_):
    echo(0)
    connections.close_all()
    with ProcessPoolExecutor(3, get_context("fork")) as pool:
        assert list(pool.map(echo, range(12))) == list(range(12))


def fork_only(_):
    """As `fork`, for a consumer, whose connection has to stay open."""
    with ProcessPoolExecutor(2, get_context("fork")) as pool:
        assert list(pool.map(echo, range(4))) == list(range(4))


def abandon_pool(_):
    with get_context("fork").Pool(1) as pool:
        pool.apply_async(perform, ["mark:busy sleep:60"])
        wait("busy")


def run_program(name):
    """Wait for a program that takes a minute, and that leaves a mark with its own process id."""
    subprocess.run(["sh", "-c", 'echo $$ 0 >> "$0"; exec sleep 60', marks_folder() / name])


LEAKED = []
ACTS = {
    "mark": mark,
    "wait": wait,
    "fail": fail,
    "give_up": give_up,
    "needs": needs,
    "query": query,
    "query_shard": lambda function: query(function, "shard"),
    "sleep": lambda seconds: time.sleep(float(seconds)),
    "die": lambda _: os.kill(os.getpid(), signal.SIGKILL),
    "segfault": segfault,
    "exit": lambda status: os._exit(int(status)),
    "hold_gil": lambda seconds: ctypes.PyDLL(None).usleep(int(float(seconds) * 1e6)),
    "leak": lambda megabytes: LEAKED.append(b"x" * int(megabytes) * 2**20),
    "hook": lambda step: transaction.on_commit(lambda: perform(step)),
    "awaited": lambda step: asyncio.run(sync_to_async(perform)(step)),
    "run_program": run_program,
    "count": count,
    "fork": fork,
    "fork_only": fork_only,
    "abandon_pool": abandon_pool,
}
