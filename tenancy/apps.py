import os
from functools import cache
from typing import Any

from django.apps import AppConfig
from django.core.signals import request_finished
from django.db import connections
from django.db.backends.base.base import BaseDatabaseWrapper
from django.db.backends.signals import connection_created
from django.db.models.signals import post_migrate, pre_migrate

from tenancy import _network_guard
from tenancy._database import internals, nesting, provisioning, query_guard, sockets


class TenancyConfig(AppConfig):
    name = "tenancy"

    def ready(self) -> None:
        from tenancy.checks import database, models, settings  # noqa: F401

        _install_guards()
        pre_migrate.connect(provisioning.before_migrating, sender=self)
        post_migrate.connect(provisioning.after_migrating, sender=self)


@cache
def _install_guards() -> None:
    connection_created.connect(_watch)
    for connection in connections.all(initialized_only=True):
        _watch(connection)
    internals.watch_unwrapped_statements(query_guard.admit)
    internals.close_only_cursors_that_exist()
    nesting.install()
    request_finished.connect(nesting.after_request)
    os.register_at_fork(after_in_child=nesting.after_fork)
    _network_guard.install()


def _watch(connection: BaseDatabaseWrapper, **kwargs: Any) -> None:
    if connection.vendor == "postgresql":
        sockets.remember(connection)
        query_guard.guard_connection(connection)
