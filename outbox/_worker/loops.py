"""The two threads of a child that run the queue's own statements."""

from collections.abc import Sequence
from threading import Event, Thread
from time import monotonic

from django.db import Error, connections

from outbox._queue import conf, wakeups
from outbox._queue.failures import first_line, is_conflict, is_outage
from outbox._queue.rows import Row
from outbox._worker.connections.own import close, own_connection
from outbox._worker.context import Context
from outbox._worker.dispatcher import Dispatcher
from outbox._worker.maintenance.rescuer import rescue
from outbox._worker.maintenance.scheduler import Scheduler
from outbox._worker.reporter import logger
from outbox._worker.shared_state import Request
from tenancy._database.blocks import sqlstate
from tenancy.errors import OutcomeUnknown, TenancyError

POLL = 1.0
SOON = 0.05
SAVE_COUNTERS_EVERY = 4.0
QUERY_CANCELLED = "57014"


class Loop(Thread):
    """Repeats one step, sleeps when there is nothing to do, and outlives outages."""

    def __init__(self, context: Context, name: str, awake: Event) -> None:
        super().__init__(name=name, daemon=True)
        self.context = context
        self.awake = awake
        self.is_done = False

    def step(self) -> float:
        """Do some work, and return how many seconds to sleep."""
        raise NotImplementedError

    def after_outage(self, error: BaseException) -> None:
        """The connection has been closed, and a commit may or may not have been made."""

    def run(self) -> None:
        with own_connection(self.context.queue.database):
            while not self.is_done:
                self.awake.clear()
                if (sleep := self._try_step()) and not self.is_done:
                    self.awake.wait(sleep)

    def _try_step(self) -> float:
        context, connection = self.context, connections[self.context.queue.database]
        try:
            return self.step()
        except BaseException as error:
            if is_conflict(error):
                return SOON
            if context.options.once or not can_be_waited_out(error):
                self.is_done = True
                context.shared.fail(describe(error))
                return 0
            close(connection)
            self.after_outage(error)
            return POLL / 2
        finally:
            connection.queries_log.clear()


class ClaimLoop(Loop):
    """Records what has ended, claims more, and starts it."""

    def __init__(self, context: Context, dispatcher: Dispatcher, given: Sequence[Row]) -> None:
        super().__init__(context, "claims", context.has_news)
        self.dispatcher = dispatcher
        self._given = list(given)  # An isolated child runs these, and claims nothing.
        self._look_until = 0.0

    def hint(self) -> None:
        """There may be new rows, and for a moment more may come unannounced."""
        self._look_until = monotonic() + wakeups.GAP
        self.awake.set()

    def step(self) -> float:
        context, dispatcher, began = self.context, self.dispatcher, monotonic()
        if given := self._given:
            self._given = []
            dispatcher.accept(given)
        try:
            dispatcher.record()
        except Error as error:
            if not is_conflict(error):  # A row that is locked is recorded at a later step.
                raise
            self._look_until = monotonic() + SOON

        may_claim = not (context.is_ending or self._has_lost_track)
        if may_claim and (rows := dispatcher.claim()):
            context.shared.header.idle_since = 0
            dispatcher.accept(rows)
            dispatcher.start_waiting()
            return 0
        dispatcher.start_waiting()
        if not may_claim and dispatcher.is_idle and context.is_ending:
            dispatcher.close()
            context.reporter.counters.save(context.queue.database)
            self.is_done = True
        return self._rest(began) if may_claim else SOON

    def after_outage(self, error: BaseException) -> None:
        self.context.shared.note_outage(first_line(error))

    @property
    def _has_lost_track(self) -> bool:
        return bool(self.context.shared.header.request == Request.CONNECTION_LOST)

    def _rest(self, began: float) -> float:
        """Return how long to sleep after a step that found nothing to claim."""
        claimers = self.dispatcher.claimers
        if self.dispatcher.wants_another_look() or any(each.is_contended for each in claimers):
            return SOON
        if self.dispatcher.is_idle:
            self.context.shared.header.idle_since = began
        if began < self._look_until:
            return wakeups.GAP / 2
        throttled_for = min(each.throttled_for for each in claimers)
        return min(POLL, max(SOON, throttled_for, monotonic() - began))


class MaintenanceLoop(Loop):
    """Once a second: reads the pauses, rescues rows, and makes parked rows ready."""

    def __init__(self, context: Context, claims: ClaimLoop) -> None:
        super().__init__(context, "maintenance", Event())
        self._claims = claims
        self._scheduler = Scheduler(context.queue, context.selection)
        self._saved_at = monotonic()

    def step(self) -> float:
        context, database = self.context, self.context.queue.database
        context.selection.read_pauses(database)
        if rescue(database, context.reporter, trust_expiry=self._is_steady()):
            for claimer in self._claims.dispatcher.claimers:
                claimer.cursors.expect_stragglers()
            self._claims.hint()
        if self._scheduler.make_ready():
            self._claims.hint()
        if monotonic() - self._saved_at > SAVE_COUNTERS_EVERY:
            context.reporter.counters.save(database)
            self._saved_at = monotonic()
        return SOON / 2 if self._scheduler.has_more else min(POLL, conf.lease_seconds() / 5)

    def _is_steady(self) -> bool:
        return bool(self.context.shared.header.steady_until > monotonic())


def can_be_waited_out(error: BaseException) -> bool:
    was_cancelled = isinstance(error, Error) and sqlstate(error) == QUERY_CANCELLED
    return is_outage(error) or is_conflict(error) or was_cancelled


def describe(error: BaseException) -> str:
    """Return the one line with which the worker stops."""
    if isinstance(error, Error | OutcomeUnknown):
        return f"The database failed: {first_line(error)}"
    if not isinstance(error, TenancyError):
        logger.error("The worker met an error of its own", exc_info=error)
    return first_line(error) or type(error).__name__
