"""Hears wake-ups on a connection of its own, and proves that it can."""

from uuid import uuid4

import psycopg
from django.db import connections

from outbox._queue import conf, wakeups
from outbox._queue.failures import first_line
from outbox._worker.connections.own import ANSWER_WITHIN, give_up_after, is_pooled
from outbox._worker.connections.watcher import NOTICE_DEAD_SERVERS, Watcher
from outbox._worker.reporter import logger
from tenancy._database.internals import Raw


class Listener:
    def __init__(self, database: str) -> None:
        self.works: bool | None = None
        self.connection: Raw | None = None
        self._database = database
        self._is_hopeless = False
        self._unanswered_probe: str | None = None

    def probe(self) -> None:
        """Send a message from the caller's connection. LISTEN can fail with no other sign."""
        if self._unanswered_probe:
            self._degrade("LISTEN hears nothing")
        if not (self.connection or self._is_hopeless):
            self._connect()
        if self.connection:
            probe = uuid4().hex
            wakeups.notify(probe, self._database)
            self._unanswered_probe = probe

    def hear(self) -> set[str]:
        """Return the messages that have arrived. Call it when the connection is readable."""
        assert self.connection is not None
        pgconn, messages = self.connection.pgconn, set()
        try:
            pgconn.consume_input()
        except psycopg.Error as error:
            self._degrade(first_line(error))
            return set()
        while notice := pgconn.notifies():
            messages.add(notice.extra.decode())
        if self._unanswered_probe in messages:
            if self.works is False:
                logger.info("Wake-ups work again")
            self.works, self._unanswered_probe = True, None
        return messages

    def close(self) -> None:
        if self.connection:
            self.connection.close()
        self.connection = self._unanswered_probe = None

    def _connect(self) -> None:
        url = conf.listen_url(self._database)
        params = {} if url else connections[self._database].get_connection_params()
        try:
            self.connection = psycopg.connect(
                url or "", autocommit=True, **(NOTICE_DEAD_SERVERS | params)
            )
            Watcher(self.connection).while_waiting = give_up_after(ANSWER_WITHIN)
            # A LISTEN left on a shared server connection would spill messages to other clients.
            self._is_hopeless = not url and is_pooled(self.connection)
            if self._is_hopeless:
                self._degrade("the connection is pooled; set OUTBOX_LISTEN_URLS")
            else:
                self.connection.execute(f"LISTEN {wakeups.CHANNEL}")
        except psycopg.Error as error:
            self._degrade(first_line(error))

    def _degrade(self, reason: str) -> None:
        if self.works is not False:
            logger.warning("Wake-ups are degraded, so this worker polls: %s", reason)
        self.works = False
        self.close()
