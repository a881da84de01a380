import os
import shutil
import socket
import time

import pytest
from django.core.checks import run_checks
from django.db import connections

from tenancy.maintenance import maintenance


def wait_until(condition, timeout=30.0):
    """Return the condition's first true value."""
    until = time.monotonic() + timeout
    while not (value := condition()):
        assert time.monotonic() < until, f"Still false after {timeout} s: {condition}"
        time.sleep(0.02)
    return value


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as server:
        return server.getsockname()[1]


def require_program(*names):
    search_path = f"{os.environ['PATH']}:/usr/sbin"
    for name in names:
        if found := shutil.which(name, path=search_path):
            return found
    return missing(names[0])


def missing(what):
    give_up = pytest.fail if os.environ.get("CI") else pytest.skip
    return give_up(f"{what} is not installed")


def everywhere(queryset, using="default"):
    """Evaluate a queryset, or a model's, over all workspaces."""
    queryset = getattr(queryset, "objects", queryset).all()
    with maintenance("a test looks", using=using):
        return list(queryset if queryset.ordered else queryset.order_by("pk"))


def database_problems(**options):
    """Return the ids of what the system checks find, with the database open to them."""
    problems = run_checks(databases=["default"], **options)
    return sorted(each.id.removeprefix("tenancy.") for each in problems if not each.is_silenced())


def sql(statement, params=None, using="default"):
    with connections[using].cursor() as cursor:
        cursor.execute(statement, params)
        return cursor.fetchall() if cursor.description is not None else None


def unguarded_sql(statement):
    """Run as the login itself, round Django's cursor and so round the query guard."""
    connections["default"].ensure_connection()
    cursor = connections["default"].connection.execute(statement)
    return cursor.fetchall() if cursor.description is not None else None
