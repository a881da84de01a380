"""What a bad tenant's consumer or job does."""

import ctypes
import os
import signal
import time

from django.db import connection

LEAKED = []


def query(statement):
    with connection.cursor() as cursor:
        cursor.execute(statement)


LOCK = "SELECT pg_advisory_xact_lock(1)"
WAYS = {
    "floods": lambda: query("SELECT 1"),
    "takes 1.2 s": lambda: time.sleep(1.2),
    "runs slow queries": lambda: query("SELECT pg_sleep(0.5)"),
    "waits for a lock": lambda: query(LOCK),
    "hangs": lambda: time.sleep(3600),
    "holds the GIL": lambda: ctypes.PyDLL(None).sleep(3600),
    "leaks": lambda: LEAKED.append(b"x" * 2**20) or time.sleep(0.01),
    "crashes": lambda: os.kill(os.getpid(), signal.SIGKILL),
}
