"""A worker's rows in `outbox_worker`: its own, and one lease for each child."""

import os
import secrets
import socket
from collections.abc import Collection
from datetime import UTC, datetime, timedelta
from math import inf
from time import monotonic

from django.core.exceptions import ImproperlyConfigured
from django.db.models.functions import Now

from outbox._queue import conf, sql
from outbox._queue.needs import Need
from outbox._worker.maintenance.rescuer import Ending, Report
from outbox._worker.reporter import logger
from outbox.models import Worker


class Leases:
    def __init__(self, database: str, handles: Collection[Need]) -> None:
        self.seconds = conf.lease_seconds()
        self.worker_id = 0
        self.reports: dict[int, Report] = {}  # Yet to be sent.
        self._database = database
        self._workers = Worker.objects.using(database)
        self._handles = sorted(map(str, handles))
        self._held: set[int] = set()
        self._renewed_at = self._shaken_at = -inf
        self._renewed_on_server = datetime.fromtimestamp(0, UTC)
        self._server: object = None

    @property
    def is_due(self) -> bool:
        return monotonic() - self._renewed_at > self.seconds / 5

    @property
    def steady_until(self) -> float:
        """Until when others may be taken for dead. After an outage, they get time to come back."""
        is_steady = monotonic() - self._shaken_at > self.seconds / 2
        return self._renewed_at + self.seconds / 2 if is_steady else -inf

    def shake(self) -> None:
        self._shaken_at, self._renewed_at = monotonic(), -inf

    def renew(self, *, listening: bool | None) -> set[int]:
        """Return the leases whose holders can no longer know which rows they hold."""
        if self.worker_id and monotonic() - self._renewed_at > self.seconds / 2:
            self.shake()
        [(now, encoding, *server)] = sql.fetch(self._database, sql.query("server_lifetime"), {})
        if encoding != "UTF8":
            raise ImproperlyConfigured(f"The outbox needs a UTF8 database. This one is {encoding}.")
        params = {
            "ids": sql.id_array([self.worker_id, *self._held]),
            "seconds": self.seconds,
            "listening": listening,
            "renewed_at": self._renewed_on_server,
        }
        renewed = {pk for (pk,) in sql.fetch(self._database, sql.query("renew_leases"), params)}
        if self.worker_id not in renewed:
            if self.worker_id:
                logger.warning("Worker %d was taken for dead and lost its rows", self.worker_id)
            self.worker_id = self._create(handles=self._handles, listening=listening)
        # A server that has crashed may have lost commits that did not wait for its disk.
        lost = self._held - renewed if server == self._server else set(self._held)
        self._server, self._renewed_on_server, self._renewed_at = server, now, monotonic()
        return lost

    def open(self) -> int:
        """Return a new lease, for a child."""
        lease = self._create(supervisor_id=self.worker_id)
        self._held.add(lease)
        return lease

    def send_reports(self) -> None:
        """Leave each report on its lease, for the next rescuer of any worker."""
        for lease, report in list(self.reports.items()):
            self._workers.filter(pk=lease).update(report=report._asdict())
            del self.reports[lease]
            if report.ending != Ending.RETIRED:
                self._held.discard(lease)

    def close_unused(self, lease: int) -> None:
        self._workers.filter(pk=lease).delete()
        self._held.discard(lease)

    def end(self) -> None:
        self._workers.filter(pk=self.worker_id).delete()

    def _create(self, **fields: object) -> int:
        """The id is random, since a sequence would repeat itself after a dump is restored."""
        return self._workers.create(
            pk=10**14 + secrets.randbelow(9 * 10**14),
            host=socket.gethostname(),
            pid=os.getpid(),
            expires_at=Now() + timedelta(seconds=self.seconds),
            **fields,
        ).pk
