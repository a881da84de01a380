"""A thread that repeats one step, sleeps when there is nothing to do, and outlives outages."""

from threading import Event, Thread
from time import monotonic

from django.db import Error, connections

from outbox.worker.connections import discard_connections, own_connection
from outbox.worker.crew import Crew
from outbox.worker.failures import is_conflict
from tenancy.errors import OutcomeUnknown
from tenancy.transaction import use_database

POLL = 1.0
BREATHER = 0.02  # Between batches of background work.
STALL = 300.0  # No step of the worker's own takes this many seconds.


class Loop(Thread):
    def __init__(self, crew: Crew, name: str) -> None:
        super().__init__(name=name, daemon=True)
        self.crew = crew
        self.awake = Event()
        self.stepped_at = monotonic()
        self.errors_in_a_row = 0

    def step(self) -> float:
        """Do some work, and return how many seconds to sleep."""
        raise NotImplementedError

    def recover(self) -> None:
        """Put right what a step left undone when the database failed it."""

    def is_finished(self) -> bool:
        return self.crew.stopping.is_set()

    def is_stalled(self) -> bool:
        return monotonic() - self.stepped_at > STALL

    def is_worth_waiting_for(self) -> bool:
        return self.is_alive()

    def run(self) -> None:
        try:
            with use_database(self.crew.database):
                own_connection(self.crew.database)
                while not self.is_finished():
                    self.awake.clear()
                    self.stepped_at = monotonic()
                    if sleep := self._try_step():
                        self.awake.wait(sleep)
        except BaseException as error:
            self.crew.abort(error)
        finally:
            discard_connections()
            self.crew.attention.set()

    def _try_step(self) -> float:
        try:
            if self.errors_in_a_row:
                self.recover()
            sleep = self.step()
        except (Error, OutcomeUnknown) as error:
            if not is_conflict(error):
                if self.crew.once:
                    raise
                self.crew.journal.outage(error)
                discard_connections()
                own_connection(self.crew.database)
            self.errors_in_a_row += 1
            return 0 if self.errors_in_a_row == 1 else POLL
        self.errors_in_a_row = 0
        connections[self.crew.database].queries_log.clear()
        return sleep
