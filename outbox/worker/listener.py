"""Hears wake-ups on a connection of its own, and proves that it can."""

import select
from collections.abc import Sequence
from threading import Thread
from typing import Any
from uuid import uuid4

import psycopg
from django.db import connections

from outbox import conf, wakeups
from outbox.worker.claiming_loop import ClaimingLoop
from outbox.worker.connections import NOTICE_DEAD_SERVERS, is_pooled
from outbox.worker.crew import Crew
from outbox.worker.journal import first_line, logger
from outbox.worker.loop import POLL


class Listener(Thread):
    def __init__(self, crew: Crew, loops: Sequence[ClaimingLoop]) -> None:
        super().__init__(name="listener", daemon=True)
        self.crew = crew
        self.works: bool | None = None
        self._loops = {loop.name: loop for loop in loops}
        self._connected = False
        self._unanswered_probe: str | None = None
        self._complaint = ""

    def probe(self) -> None:
        """Send a message from the caller's connection. LISTEN can fail with no other sign."""
        if self._unanswered_probe:
            self._degrade("LISTEN hears nothing")
            self._connected = False
        self._unanswered_probe = uuid4().hex if self._connected else None
        if probe := self._unanswered_probe:
            wakeups.notify(probe, self.crew.database)

    def run(self) -> None:
        while not self.crew.stopping.is_set():
            try:
                with self._connect() as connection:
                    if self._is_pooled(connection):
                        self._degrade("the connection is pooled; set OUTBOX_LISTEN_URLS")
                        return
                    self._listen(connection)
            except psycopg.Error as error:
                self._degrade(first_line(error))
            self._connected, self._unanswered_probe = False, None
            self.crew.stopping.wait(POLL)

    def _connect(self) -> psycopg.Connection[Any]:
        url = conf.listen_url(self.crew.database)
        params = {} if url else connections[self.crew.database].get_connection_params()
        return psycopg.connect(url or "", autocommit=True, **(NOTICE_DEAD_SERVERS | params))

    def _is_pooled(self, connection: psycopg.Connection[Any]) -> bool:
        """A LISTEN left on a shared server connection would spill messages to other clients."""
        return not conf.listen_url(self.crew.database) and is_pooled(connection)

    def _listen(self, connection: psycopg.Connection[Any]) -> None:
        connection.execute(f"LISTEN {wakeups.CHANNEL}")
        self._connected = True
        for loop in self._loops.values():
            loop.hint()  # For what was announced while nobody listened.
        socket = select.poll()
        socket.register(connection, select.POLLIN)
        while self._connected and not self.crew.stopping.is_set():
            if socket.poll(POLL * 1000):
                connection.pgconn.consume_input()
                while notice := connection.pgconn.notifies():
                    self._hear(notice.extra.decode())

    def _hear(self, message: str) -> None:
        if loop := self._loops.get(message):
            loop.hint()
        elif message == self._unanswered_probe:
            if self._complaint:
                logger.info("Wake-ups work again")
            self.works, self._unanswered_probe, self._complaint = True, None, ""

    def _degrade(self, reason: str) -> None:
        if not self._complaint:
            logger.warning("Wake-ups are degraded, so this worker polls: %s", reason)
        self.works, self._complaint = False, reason
