"""The real worker, with two additions for the soak.

SIGUSR1 makes it freeze at the worst moment: after its next claim, before a transaction opens that
PostgreSQL could time out. NO_FENCE=1 removes the fence, to show that the soak can fail.
"""

import os
import signal
from threading import Event

import django
from django.core.management import execute_from_command_line

freeze_after_claim = Event()


def remove_fence():
    from outbox._queue import sql

    for name in ("finish", "record_progress"):
        unfenced = sql._QUERIES[name].replace(" AND worker_id = %(worker)s", "")
        assert unfenced != sql._QUERIES[name]
        sql._QUERIES[name] = unfenced


def freeze_on_request():
    from outbox.worker.batch import Batch

    run = Batch.run

    def freeze_then_run(batch):
        if freeze_after_claim.is_set():
            freeze_after_claim.clear()
            signal.raise_signal(signal.SIGSTOP)
        return run(batch)

    Batch.run = freeze_then_run


if __name__ == "__main__":
    signal.signal(signal.SIGUSR1, lambda number, frame: freeze_after_claim.set())
    if os.environ["NO_FENCE"]:
        remove_fence()
    django.setup()
    freeze_on_request()
    execute_from_command_line()
