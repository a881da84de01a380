"""The database that a command runs against."""

import signal
import sys
from collections.abc import Iterator
from contextlib import contextmanager

from django.conf import settings
from django.core.management import call_command
from django.db import connection, connections, transaction

from forge.local.postgres import NAME, SERVING_LOGIN, Cluster
from forge.site.environment import variable
from tenancy._database.logins import can_skip_policies
from tenancy._database.provisioning import serving_logins
from tenancy._database.serving_login import set_up_login
from tenancy.checks.database import has_pending_migrations


@contextmanager
def database() -> Iterator[Cluster | None]:
    """Have the private PostgreSQL running for the block, unless DATABASE_URL names another."""
    if variable("DATABASE_URL"):
        yield None
        return
    signal.signal(signal.SIGTERM, lambda number, frame: sys.exit(128 + number))
    cluster = Cluster(settings.DATA_DIR / "postgres")
    with cluster.running(_prepare):
        try:
            yield cluster
        finally:
            connections.close_all()


@contextmanager
def as_owner() -> Iterator[None]:
    """Connect to the private PostgreSQL as the tables' owner. DATABASE_URL is taken as it is."""
    config = connection.settings_dict
    usual = config["USER"]
    connection.close()
    config["USER"] = usual if variable("DATABASE_URL") else NAME
    try:
        yield
    finally:
        connection.close()
        config["USER"] = usual


def migrate() -> None:
    """With a DATABASE_URL that owns nothing, the owner must have done so already."""
    with as_owner():
        if can_skip_policies(connection) or has_pending_migrations(connection):
            call_command("migrate", verbosity=0, skip_checks=False)


def _prepare() -> None:
    """Set up a database that is new, or that has no serving login yet."""
    with as_owner():
        if not connection.introspection.table_names():
            with transaction.atomic():  # A run that is killed must leave it empty.
                call_command("migrate", verbosity=0)
        if SERVING_LOGIN not in serving_logins(connection):
            set_up_login(connection, SERVING_LOGIN)
