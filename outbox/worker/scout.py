"""A second thread and connection, on which the event loop can claim while it consumes."""

from collections.abc import Callable
from concurrent.futures import Future, wait
from queue import SimpleQueue
from threading import Thread

from django.db import connections

from outbox.worker.connections import discard_connections, own_connection
from outbox.worker.rows import Row

# Seconds in which to send its claim. After that it would queue for the GIL behind the consumers.
HEAD_START = 0.002

Claim = Callable[[], list[Row]]


class Scout(Thread):
    """Starts with its first errand. Unlike an executor's thread, it never delays an exit."""

    def __init__(self, database: str) -> None:
        super().__init__(name="scout", daemon=True)
        self._database = database
        self._errands: SimpleQueue[tuple[Claim, Future[list[Row]]] | None] = SimpleQueue()

    def submit(self, claim: Claim) -> Future[list[Row]]:
        if self.ident is None:
            self.start()
        answer: Future[list[Row]] = Future()
        self._errands.put((claim, answer))
        wait([answer], HEAD_START)
        return answer

    def close(self) -> None:
        self._errands.put(None)

    def run(self) -> None:
        own_connection(self._database)
        while errand := self._errands.get():
            claim, answer = errand
            try:
                answer.set_result(claim())
                connections[self._database].queries_log.clear()
            except BaseException as error:
                discard_connections()
                own_connection(self._database)
                answer.set_exception(error)
        discard_connections()
