"""What happens to a call that runs past its timeout.

1. If it is waiting for the database, `Interrupter` finds out why, and cancels the query.
2. If it returns, late or with that error, `judge` says whether it failed.
3. If it is still running `PATIENCE` later, it is stuck. Its dispatcher takes its connections away
   and asks for the process to be replaced, since a thread cannot be killed.
4. If it holds the GIL, none of that can run. The supervisor kills the process, in child_handle.py.
"""

from contextlib import suppress
from threading import Thread, current_thread
from time import monotonic
from typing import Protocol

import psycopg
from psycopg.pq import TransactionStatus

from outbox._queue.failures import Failure, failure_from, timeout_failure
from outbox._queue.running import Stopwatch
from outbox._worker.connections.own import Backend, Inquirer
from tenancy._database.internals import Raw
from tenancy._database.sockets import cut_off

TICK = 0.2  # How often each process looks at the clock.
PATIENCE = 3.0
CANCEL_WITHIN = 2.0
FROZEN_AFTER = 1.0  # Seconds for which a process has not been heard from.

EXCUSES = {
    Backend.BLOCKED: "Its time ran out while its query waited for a lock or a replica.",
    Backend.UNAWARE: "Its time ran out while the database did not answer.",
}


class Timed(Protocol):
    stopwatch: Stopwatch


class Interrupter:
    """Runs in the call's own thread, whenever one of its statements is kept waiting."""

    def __init__(self, call: Timed, inquirer: Inquirer) -> None:
        self._call = call
        self._inquirer = inquirer
        self._cancelled_at: float | None = None

    def __call__(self, raw: Raw, waited: float) -> None:
        stopwatch = self._call.stopwatch
        if self._cancelled_at and monotonic() - self._cancelled_at < waited:
            if monotonic() - self._cancelled_at > CANCEL_WITHIN:
                cut_off(raw)
        elif stopwatch.elapsed() - freezes.unnoticed() > stopwatch.timeout:
            failure = timeout_failure(stopwatch.timeout, current_thread())
            with stopwatch:
                if excuse := EXCUSES.get(self._inquirer.about(raw, waited)):
                    failure = failure._replace(message=excuse, transient=True)
                stopwatch.interruption = failure
                cancel(raw)
            self._cancelled_at = monotonic()


class Freezes:
    """Time in which the whole process stood still counts against no call."""

    def __init__(self) -> None:
        self._ticked_at: float | None = None

    def tick(self) -> float:
        """Return the seconds to give back to each running call."""
        lost, self._ticked_at = self.unnoticed(), monotonic()
        return lost

    def unnoticed(self) -> float:
        gap = monotonic() - self._ticked_at if self._ticked_at else 0
        return gap - TICK if gap > 2 * TICK else 0


freezes = Freezes()


def judge(stopwatch: Stopwatch, error: BaseException | None) -> Failure | None:
    """Return why a call that has returned, or raised, failed."""
    if stopwatch.interruption:
        return stopwatch.interruption
    if error is not None:  # An exception may be falsy.
        return failure_from(error)
    overrun = stopwatch.elapsed() - stopwatch.timeout
    if overrun > 0 and overrun > freezes.unnoticed():
        return timeout_failure(stopwatch.timeout)
    return None


def is_stuck(stopwatch: Stopwatch) -> bool:
    return stopwatch.elapsed() > stopwatch.timeout + PATIENCE


def stuck_failure(stopwatch: Stopwatch, thread: Thread | None) -> Failure:
    failure = stopwatch.interruption or timeout_failure(stopwatch.timeout, thread)
    return failure._replace(transient=True) if stopwatch.is_shared else failure


def abort(raw: Raw | None) -> None:
    """End another thread's transaction, without waiting.

    The server notices a closed socket only between statements, and keeps its locks until then.
    """

    def cancel_and_cut_off(raw: Raw) -> None:
        cancel(raw)
        cut_off(raw)

    if raw is not None and raw.pgconn.transaction_status == TransactionStatus.ACTIVE:
        Thread(target=cancel_and_cut_off, args=[raw], name="abort", daemon=True).start()
    else:
        cut_off(raw)


def cancel(raw: Raw) -> None:
    with suppress(psycopg.Error):
        raw.cancel_safe(timeout=CANCEL_WITHIN)
