"""A worker's standing in the database: its row in `outbox_worker`."""

import os
import socket
from collections.abc import Collection
from datetime import timedelta
from math import inf
from time import monotonic

from django.db.models.functions import Now

from outbox import conf
from outbox.models import Worker
from outbox.worker.journal import logger


class Lease:
    def __init__(self, database: str, handles: Collection[str]) -> None:
        self.seconds = conf.lease_seconds()
        self.worker_id = 0  # None is ever 0, so nothing can be claimed until the first renewal.
        self._workers = Worker.objects.using(database)
        self._handles = sorted(handles)
        self._renewed_at = -inf
        self._shaken_at = -inf

    @property
    def is_due(self) -> bool:
        return monotonic() - self._renewed_at > self.seconds / 5

    @property
    def is_steady(self) -> bool:
        """False for a while after this worker was cut off, since the others may have been too."""
        now = monotonic()
        return now - self._renewed_at < self.seconds / 2 < now - self._shaken_at

    def shake(self) -> None:
        self._shaken_at = monotonic()
        self._renewed_at = -inf

    def renew(self, *, listening: bool | None) -> None:
        if self.worker_id and monotonic() - self._renewed_at > self.seconds / 2:
            self.shake()
        fields = {
            "heartbeat_at": Now(),
            "expires_at": Now() + timedelta(seconds=self.seconds),
            "listening": listening,
        }
        if not self._workers.filter(pk=self.worker_id).update(**fields):
            if self.worker_id:
                logger.warning("Worker %d was taken for dead and lost its rows", self.worker_id)
            # A new id fences off whatever is still running under the old one.
            self.worker_id = self._workers.create(
                host=socket.gethostname(), pid=os.getpid(), handles=self._handles, **fields
            ).pk
        self._renewed_at = monotonic()

    def end(self) -> None:
        self._workers.filter(pk=self.worker_id).delete()
