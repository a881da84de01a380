"""What runs in a child process.

main thread    tells the supervisor that it lives, hears wake-ups, and watches the timeouts
claims         records, claims and starts rows                     loops.py
maintenance    rescues rows, and makes parked ones ready           loops.py
one for each task or job                                           consumers/, jobs/
"""

import resource
import select
import sys
from collections.abc import Sequence
from socket import socket
from time import monotonic

from outbox._queue.rows import Row
from outbox._worker.consumers.dispatcher import ConsumerDispatcher
from outbox._worker.context import Context
from outbox._worker.dispatcher import Dispatcher
from outbox._worker.jobs.dispatcher import JobDispatcher
from outbox._worker.loops import ClaimLoop, MaintenanceLoop
from outbox._worker.shared_state import OUTCOMES, Request
from outbox._worker.timeouts import TICK, freezes

# What the supervisor sends.
NEW_ROWS, NEW_REPORT = b"w", b"r"


def dispatcher_for(context: Context) -> Dispatcher:
    dispatcher = (ConsumerDispatcher if context.queue.noun == "event" else JobDispatcher)(context)
    for claimer in dispatcher.claimers:
        claimer.is_exhaustive = context.options.once
    return dispatcher


def run_child(context: Context, supervisor: socket, given: Sequence[Row] = ()) -> None:
    """Return when it has been retired and its calls have ended, or the supervisor has gone."""
    dispatcher = dispatcher_for(context)
    claims = ClaimLoop(context, dispatcher, given)
    maintenance = MaintenanceLoop(context, claims)
    if not context.options.in_process:
        freezes.tick()
    claims.start()
    if not (context.is_isolated or context.options.once):
        maintenance.start()

    memory_limit = _megabytes_used() + context.options.max_memory
    messages = select.poll()
    messages.register(supervisor, select.POLLIN)
    ticked_at = 0.0
    try:
        while claims.is_alive():
            is_ending = context.is_ending or claims.is_done
            if messages.poll(10 if is_ending else TICK * 1000):
                if not (heard := supervisor.recv(4096)):
                    return
                claims.hint()
                if NEW_REPORT in heard:
                    maintenance.awake.set()
            maintenance.is_done |= context.is_retired
            if monotonic() - ticked_at > TICK / 2:
                ticked_at = context.shared.header.heard_at = monotonic()
                dispatcher.watch(0 if context.options.in_process else freezes.tick())
                _share_totals(context)
                if not context.options.in_process and _megabytes_used() > memory_limit:
                    context.shared.ask(Request.REPLACE_ME)
    finally:
        claims.is_done = maintenance.is_done = True
        _share_totals(context)


def _share_totals(context: Context) -> None:
    totals = context.reporter.totals
    context.shared.header.totals[:] = [totals[context.queue.noun, each] for each in OUTCOMES]


def _megabytes_used() -> float:
    """At its peak, which is all that can be had on every system."""
    unit = 1024**2 if sys.platform == "darwin" else 1024
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / unit
