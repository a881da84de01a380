"""The process that `drain_outbox` starts. It runs no consumer, job or chore, and has one thread.

    supervisor            renews leases, answers signals and systemd, replaces children
    ├─ consumer process   child.py, consumers/
    ├─ job process        child.py, jobs/
    ├─ isolated ones      on demand, for rows that were running when a child crashed
    └─ chores             once a minute

A claim is made in claiming/claimer.py, a timeout handled in timeouts.py, and a crash noticed in
children.py and traced to its cause in maintenance/rescuer.py.
"""

import resource
import select
from collections import Counter
from collections.abc import Callable
from contextlib import suppress
from math import inf
from time import monotonic

from django.core.exceptions import ImproperlyConfigured
from django.db import Error, connections

from outbox._queue.failures import first_line, is_conflict
from outbox._queue.tables import Queue
from outbox._worker.child import NEW_REPORT, NEW_ROWS
from outbox._worker.children import Children, Chores
from outbox._worker.connections.own import close, own_connection
from outbox._worker.context import Options
from outbox._worker.leases import Leases
from outbox._worker.listener import Listener
from outbox._worker.liveness import notify_systemd, show_alive
from outbox._worker.loops import POLL, SOON, can_be_waited_out, describe
from outbox._worker.maintenance.rescuer import rescue
from outbox._worker.maintenance.scheduler import Scheduler
from outbox._worker.reporter import Reporter, logger
from outbox._worker.signals import Signals
from outbox._worker.timeouts import TICK
from tenancy._database.internals import Raw
from tenancy._database.sockets import cut_off
from tenancy.errors import OutcomeUnknown

FIRST_CHORES_AFTER, CHORES_EVERY = 3.0, 60.0
LONGEST_STATEMENT = 5.0  # Its own are all short, so a longer wait means that something has stalled.
WATCH_QUARANTINE_FOR = 3.0  # After a child has ended, at every tick.

Totals = Counter[tuple[str, str]]


class WorkerFailed(Exception):
    """The worker had to stop. The message is one line that says why."""


class Supervisor:
    def __init__(self, options: Options, on_tick: Callable[[Totals], None] | None = None) -> None:
        self.options = options
        self.leases = Leases(options.database, options.selection.handles)
        self.reporter = Reporter()
        self.children = Children(options, self.leases, self.reporter)
        self.chores = Chores(options)
        self.listener = Listener(options.database)
        self.signals = Signals()
        self._on_tick = on_tick
        self._is_ready = self._is_stopping = False
        self._ticked_at = monotonic()
        self._chores_due_at = monotonic() + FIRST_CHORES_AFTER
        self._shown_alive_at = self._quarantine_seen_at = self._retry_at = -inf

    def run(self) -> Totals:
        """Work until a signal comes or, with `once`, until nothing is due."""
        if connections[self.options.database].in_atomic_block:
            raise WorkerFailed(
                "A worker sees only what is committed, so it cannot run in a transaction."
            )
        connections[self.options.database].close()
        _allow_many_sockets()
        with self.signals, own_connection(self.options.database, self._while_waiting):
            try:
                while not (self.signals.stop_asked_at or self.children.fatal_error):
                    self._tick()
                    if self.options.once and self._is_drained():
                        break
                    self._sleep()
            finally:
                self._stop()
        if self.children.fatal_error:
            raise WorkerFailed(self.children.fatal_error)
        return self._totals()

    def _tick(self) -> None:
        now = monotonic()
        # If the supervisor itself was held up, its children may have been too.
        self.children.look_after(min(now - self._ticked_at, 2 * TICK))
        self._ticked_at = now
        if now >= self._retry_at:
            try:
                self._use_database()
            except (Error, OutcomeUnknown, ImproperlyConfigured) as error:
                self._after_error(error)
        if now - self._shown_alive_at > min(POLL, self.leases.seconds / 10):
            self._shown_alive_at = now
            if not self._is_ready:
                notify_systemd("EXTEND_TIMEOUT_USEC=30000000\nSTATUS=Waiting for the database")
            show_alive(self.options.liveness_file)
            if self._on_tick:
                self._on_tick(self._totals())

    def _use_database(self) -> None:
        if self.leases.is_due:
            self.children.forget_leases(self.leases.renew(listening=self.listener.works))
            self.reporter.recovered()
            if not (self.options.once or self._is_stopping):
                self.listener.probe()
        if not self._is_ready:
            self._get_ready()
        if self.leases.reports:
            self.leases.send_reports()
            self._have_rows_rescued()
        if not self._is_stopping:
            self._start_children()

    def _get_ready(self) -> None:
        options = self.options
        options.selection.read_pauses(options.database)
        if options.once:  # Only what is due now, so that a failure waits for the next drain.
            rescue(options.database, self.reporter, trust_expiry=True)
            for noun in options.selection.nouns:
                scheduler = Scheduler(Queue(noun, options.database), options.selection)
                while scheduler.make_ready() or scheduler.has_more:
                    self.leases.renew(listening=None)
        else:
            logger.info("Worker %d is draining %r", self.leases.worker_id, options.database)
        notify_systemd("READY=1\nSTATUS=Draining")
        self._is_ready = True

    def _have_rows_rescued(self) -> None:
        """A rescue may read a whole backlog, so it is left to a child if there is one to do it."""
        if self.options.once:
            rescue(self.options.database, self.reporter, trust_expiry=False)
            self.children.changed_at = monotonic()
        for child in self.children.serving():
            child.process.send(NEW_REPORT)

    def _start_children(self) -> None:
        now = monotonic()
        is_eager = now - self.children.changed_at < WATCH_QUARANTINE_FOR
        if now - self._quarantine_seen_at > (SOON if is_eager else POLL):
            self._look_in_quarantine()
        self.children.start_missing()
        if not (self.options.once or self.chores.is_running) and now > self._chores_due_at:
            self._chores_due_at = now + CHORES_EVERY
            self.chores.start()

    def _look_in_quarantine(self) -> bool:
        self.options.selection.read_pauses(self.options.database)
        found = self.children.start_isolated()
        self._quarantine_seen_at = monotonic()
        return found

    def _after_error(self, error: Exception) -> None:
        if is_conflict(error):
            self._retry_at = monotonic() + SOON
            return
        close(connections[self.options.database])
        self.leases.shake()
        self._retry_at = monotonic() + POLL / 2
        if isinstance(error, ImproperlyConfigured):
            self.children.fatal_error = str(error)
        elif self.options.once or not can_be_waited_out(error):
            self.children.fatal_error = self.children.fatal_error or describe(error)
        else:
            self.reporter.outage(first_line(error))

    def _sleep(self) -> None:
        """Until the next tick or a signal. Meanwhile, pass wake-ups on."""
        is_eager = monotonic() - self.children.changed_at < WATCH_QUARANTINE_FOR
        length = SOON if is_eager else TICK
        until = monotonic() + (SOON / 5 if self.options.once or self._is_stopping else length)
        while (left := until - monotonic()) > 0:
            sources = select.poll()
            for source in filter(None, [self.signals, self.listener.connection]):
                sources.register(source, select.POLLIN)
            ready = {descriptor for descriptor, _ in sources.poll(left * 1000)}
            if ready - {self.signals.fileno()}:
                messages = self.listener.hear()
                for child in self.children.serving():
                    if f"{child.noun}s" in messages:
                        child.process.send(NEW_ROWS)
            if self.signals.fileno() in ready:
                self.signals.clear()
                return

    def _is_drained(self) -> bool:
        """True once each child has looked, and found nothing, since any of them last worked."""
        if self.chores.started_at > -inf:
            return not self.chores.is_running
        serving = self.children.serving()
        idle_since = {child: child.header.idle_since for child in serving}  # Read this first.
        worked_at = max([self.children.changed_at, *(each.header.worked_at for each in serving)])
        behind = [child for child in serving if idle_since[child] <= max(worked_at, 0)]
        for child in behind:
            if idle_since[child]:
                child.process.send(NEW_ROWS)
        expected = len(self.options.selection.nouns) * self.options.processes
        if behind or not self._is_ready or not len(self.children) == len(serving) == expected:
            return False
        if self._quarantine_seen_at < worked_at:
            self._quarantine_seen_at = -inf
        else:
            self.chores.start()
        return False

    def _stop(self) -> None:
        """Let running calls end, within the grace period, then hand back what is left."""
        self._is_stopping, began = True, monotonic()
        notify_systemd("STOPPING=1")
        if self._is_ready and not self.options.once:
            logger.info("Worker %d is stopping", self.leases.worker_id)
        self.listener.close()
        self.chores.stop()
        self.children.retire_all()
        while self.children or (self.chores.is_running and not self.options.in_process):
            if self.signals.is_urgent or monotonic() - began > self.options.grace:
                self._retry_at = inf
                for child in self.children:
                    child.stop_now()
            self._tick()
            if self.children:
                self._sleep()
        if self.leases.worker_id:
            self._hand_back()

    def _hand_back(self) -> None:
        try:
            self.leases.send_reports()
            self.children.close_spare_lease()
            self.leases.end()
            rescue(self.options.database, self.reporter, trust_expiry=False)
            self.reporter.counters.save(self.options.database)
        except (Error, OutcomeUnknown) as error:
            logger.warning("Other workers will rescue this one's rows: %s", first_line(error))

    def _while_waiting(self, raw: Raw, waited: float) -> None:
        if waited > (60 if self.options.once else LONGEST_STATEMENT):
            cut_off(raw)

    def _totals(self) -> Totals:
        return self.children.totals() + self.reporter.totals


def _allow_many_sockets() -> None:
    """Hundreds of calls in flight, and their kept-alive connections, pass the usual 1,024."""
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    with suppress(ValueError):
        resource.setrlimit(resource.RLIMIT_NOFILE, (max(soft, min(hard, 65536)), hard))
