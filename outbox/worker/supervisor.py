"""The worker's main thread: starts the others, renews the lease, and stops them in good order.

    events     claims batches and runs consumers          event_loop, batch, consuming
    scout      claims the next batch of a deep backlog    scout
    jobs       claims jobs and records their outcomes     job_loop, job_threads
    upkeep     recovers and unparks rows                  upkeep_loop
    chores     prunes                                     chore_loop
    listener   turns NOTIFY into a wake-up                listener

Each has one connection, as this thread does, and the jobs share four: eleven in all.
"""

import gc
import resource
import signal
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from time import monotonic

from django.db import Error, connections

from outbox.worker import systemd
from outbox.worker.chore_loop import ChoreLoop
from outbox.worker.claiming_loop import ClaimingLoop
from outbox.worker.connections import own_connection
from outbox.worker.crew import Crew
from outbox.worker.event_loop import EventLoop
from outbox.worker.failures import is_outage
from outbox.worker.job_loop import JobLoop
from outbox.worker.journal import Journal, first_line, logger
from outbox.worker.lease import Lease
from outbox.worker.listener import Listener
from outbox.worker.loop import POLL, Loop
from outbox.worker.selection import Selection
from outbox.worker.upkeep_loop import UpkeepLoop
from tenancy.errors import IsolationNotInForce, OutcomeUnknown
from tenancy.transaction import use_database

DEFAULT_CONCURRENCY = 256
DEFAULT_GRACE = 20.0


class WorkerFailed(Exception):
    """The worker had to stop, and should be started again."""


class Supervisor:
    def __init__(
        self,
        database: str,
        selection: Selection,
        *,
        once: bool = False,
        concurrency: int = DEFAULT_CONCURRENCY,
        grace: float = DEFAULT_GRACE,
        on_tick: Callable[[Journal], None] | None = None,
    ) -> None:
        self.crew = crew = Crew(database, selection, Lease(database, selection.handles), once)
        self.grace = grace
        self.on_tick = on_tick
        self.loops: list[ClaimingLoop] = [EventLoop(crew)] if selection.events else []
        self.loops += [JobLoop(crew, concurrency)] if selection.jobs else []
        self.upkeep, self.chores = UpkeepLoop(crew, self.loops), ChoreLoop(crew)
        self.listener = Listener(crew, self.loops)
        self.threads: list[Loop] = (
            [*self.loops] if once else [*self.loops, self.upkeep, self.chores]
        )
        self._tick_length = min(POLL, crew.lease.seconds / 10)
        self._signalled = False

    def run(self) -> Journal:
        """Work until a signal comes or, with `once`, until nothing is due."""
        crew = self.crew
        with self._stopping_on_signals(), _own_connection(crew.database), _collecting_seldom():
            self._register()
            if crew.lease.worker_id:
                try:
                    self._start()
                    self._supervise()
                finally:
                    self._stop()
        if isinstance(crew.fatal, Error | OutcomeUnknown):
            raise WorkerFailed(f"The database failed: {first_line(crew.fatal)}")
        if isinstance(crew.fatal, IsolationNotInForce):
            raise WorkerFailed(crew.fatal)
        if crew.fatal:
            raise crew.fatal
        return crew.journal

    def _register(self) -> None:
        while not self.crew.lease.worker_id and not self._should_stop():
            self._heartbeat()
            if not self.crew.lease.worker_id:
                systemd.notify("EXTEND_TIMEOUT_USEC=30000000\nSTATUS=Waiting for the database")
                self.crew.stopping.wait(POLL)

    def _start(self) -> None:
        _allow_many_sockets()
        if self.crew.once:
            while self.upkeep.make_rows_ready():
                self._heartbeat()
        else:
            self.listener.start()
            logger.info("Worker %d is draining %r", self.crew.lease.worker_id, self.crew.database)
        for thread in self.threads:
            thread.start()
        systemd.notify("READY=1\nSTATUS=Draining")

    def _supervise(self) -> None:
        while not self._should_stop():
            self._tick(self._tick_length)
            if any(loop.needs_restart() for loop in self.loops):
                self.crew.abort(WorkerFailed("A consumer or a job is stuck past its timeout."))
            elif stalled := [thread.name for thread in self.threads if thread.is_stalled()]:
                self.crew.abort(WorkerFailed(f"The {stalled[0]} thread has stopped moving."))
            elif self.crew.once and self._is_drained():
                while self.chores.do_chores() and not self._should_stop():
                    self._heartbeat()
                return
            else:
                systemd.notify("WATCHDOG=1")

    def _tick(self, seconds: float) -> None:
        self.crew.attention.wait(seconds)
        self.crew.attention.clear()
        self._heartbeat()
        for loop in self.loops:
            loop.keep_alive()
        if self.on_tick:
            self.on_tick(self.crew.journal)

    def _heartbeat(self) -> None:
        crew = self.crew
        if not crew.lease.is_due:
            return
        try:
            if not crew.lease.worker_id:
                crew.selection.read_pauses(crew.database)  # Before the first claim.
            crew.lease.renew(listening=self.listener.works)
            crew.journal.tallies.save(crew.database)
            if not crew.stopping.is_set():
                self.listener.probe()
        except Error as error:
            connections[crew.database].close()
            if crew.once or not (crew.lease.worker_id or is_outage(error)):
                crew.abort(error)
            else:
                crew.lease.shake()
                crew.journal.outage(error)
        else:
            crew.journal.recovered()

    def _is_drained(self) -> bool:
        """True once every loop has looked, and found nothing, since any of them last worked."""
        idle_since = {loop: loop.idle_since for loop in self.loops}  # Read this first.
        worked_at = max((loop.worked_at for loop in self.loops), default=0)
        behind = [loop for loop in self.loops if idle_since[loop] <= worked_at]
        for loop in behind:
            loop.awake.set()
        return not behind

    def _should_stop(self) -> bool:
        return self._signalled or self.crew.stopping.is_set()

    def _stop(self) -> None:
        """Let running work end, within the grace period, then hand back what is left."""
        crew = self.crew
        systemd.notify("STOPPING=1")
        crew.stopping.set()
        if not crew.once:
            logger.info("Worker %d is stopping", crew.lease.worker_id)
        for thread in self.threads:
            thread.awake.set()
        began = monotonic()
        while any(thread.is_worth_waiting_for() for thread in self.threads):
            if monotonic() - began > self.grace:
                break
            self._tick(0.02)
        try:
            self._hand_back()
        except (Error, OutcomeUnknown) as error:
            logger.warning("Other workers will recover this one's rows: %s", first_line(error))
        for loop in self.loops:
            loop.close()

    def _hand_back(self) -> None:
        worker = [self.crew.lease.worker_id]
        for loop in self.loops:
            loop.settle(loop.stuck())
        with self.upkeep.queues[0].transaction(statement_timeout="5s"):
            self.crew.lease.end()
            for loop in self.loops:
                if loop.may_hold_rows():
                    loop.queue.recover(worker, crashed=False, blame=False)
            self.crew.journal.tallies.save(self.crew.database)

    @contextmanager
    def _stopping_on_signals(self) -> Iterator[None]:
        def stop(number: int, frame: object) -> None:
            # A handler may interrupt this thread while it holds a lock, so it takes none.
            self.grace = 0 if self._signalled else self.grace
            self._signalled = True

        previous = {
            number: signal.signal(number, stop) for number in (signal.SIGTERM, signal.SIGINT)
        }
        try:
            yield
        finally:
            for number, handler in previous.items():
                signal.signal(number, handler)


def _allow_many_sockets() -> None:
    """Hundreds of calls in flight, and their kept-alive connections, pass the usual 1,024."""
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    with suppress(ValueError):
        resource.setrlimit(resource.RLIMIT_NOFILE, (max(soft, min(hard, 65536)), hard))


@contextmanager
def _collecting_seldom() -> Iterator[None]:
    """A batch is thousands of objects, none in a cycle, which the collector would scan in vain."""
    usual = gc.get_threshold()
    gc.set_threshold(50_000, *usual[1:])
    try:
        yield
    finally:
        gc.set_threshold(*usual)


@contextmanager
def _own_connection(alias: str) -> Iterator[None]:
    original = connections[alias]
    if original.in_atomic_block:
        raise WorkerFailed(
            "A worker sees only what is committed, so it cannot run in a transaction."
        )
    original.close()
    own_connection(alias)
    try:
        with use_database(alias):
            yield
    finally:
        connections[alias].close()
        connections[alias] = original
