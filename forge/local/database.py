"""The database that a command runs against."""

import signal
import sys
from collections.abc import Iterator
from contextlib import contextmanager

from django.conf import settings
from django.core.management import call_command
from django.db import connections

from forge.local.postgres import Cluster
from forge.site.environment import variable


@contextmanager
def database() -> Iterator[Cluster | None]:
    """Have the private PostgreSQL running for the block, unless DATABASE_URL names another."""
    if variable("DATABASE_URL"):
        yield None
        return
    signal.signal(signal.SIGTERM, lambda number, frame: sys.exit(128 + number))
    cluster = Cluster(settings.DATA_DIR / "postgres")
    with cluster.running() as created:
        try:
            if created:
                call_command("migrate", verbosity=0)
            yield cluster
        finally:
            connections.close_all()
