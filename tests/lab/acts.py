"""What a lab consumer or job is told to do, as a short script such as "mark:a sleep:2"."""

import os
import signal
import time
from pathlib import Path

from django.conf import settings
from django.db import connection

from outbox.errors import PermanentError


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


def query(function):
    with connection.cursor() as cursor:
        cursor.execute(f"SELECT {function}")


ACTS = {
    "mark": mark,
    "wait": wait,
    "fail": fail,
    "give_up": give_up,
    "needs": needs,
    "query": query,
    "sleep": lambda seconds: time.sleep(float(seconds)),
    "die": lambda _: os.kill(os.getpid(), signal.SIGKILL),
}
