"""Write events and jobs into the caller's transaction."""

from contextlib import nullcontext
from functools import partial
from typing import Any, Literal

from django.db import connections, router
from pydantic_core import to_json

from outbox._queue import wakeups
from outbox._queue.deduplication import NewRow, write_once
from outbox._queue.sql import query
from outbox._queue.tables import Queue
from outbox.errors import NoTransaction
from tenancy._database.blocks import context_of, in_transaction
from tenancy._database.provisioning import require_owner
from tenancy.errors import TenancyError
from tenancy.transaction import current_database, unit_of_work
from tenancy.workspaces import DEFAULT_WORKSPACE, Keyed, key_of

QueueName = Literal["events", "jobs"]


def destination(workspace: Keyed | None, using: str | None) -> tuple[str, str]:
    """Return the database and the workspace of a new row, or raise if it would stand alone."""
    connection = connections[using or current_database()]
    if not in_transaction(connection):
        raise NoTransaction(
            f"No transaction is open on database {connection.alias!r}, and an event or a job must "
            "commit with its change. Wrap both in unit_of_work(workspace) or transaction.atomic(); "
            "a test case's own transaction does not count. If the change is on another database, "
            "pass using=."
        )
    context = context_of(connection)
    if context and context.capability:
        raise TenancyError("A capability cannot publish or enqueue. Open a unit of work.")
    allowed = context.workspaces if context else frozenset([DEFAULT_WORKSPACE])

    if workspace is None:
        if len(allowed) != 1:
            raise TenancyError("Several workspaces are open. Say which one with workspace=.")
        [key] = allowed
    else:
        key = key_of(workspace)
        if key not in allowed and not (context and context.maintenance):
            raise TenancyError(f"Workspace {key} is not open. Use unit_of_work({key!r}).")
    return connection.alias, key


def optional_key(value: Keyed | None) -> str | None:
    return None if value is None else key_of(value)


def insert(queue: QueueName, rows: list[NewRow], using: str) -> list[int]:
    if not any(row.get("deduplication_key") for row in rows):
        return _write(queue, using, rows)
    # Under plain atomic() no workspace is open, and the keys are tenant data.
    is_bare = context_of(connections[using]) is None
    with unit_of_work(DEFAULT_WORKSPACE, using=using) if is_bare else nullcontext():
        return write_once(Queue(queue[:-1], using), rows, partial(_write, queue, using))


def _write(queue: QueueName, using: str, rows: list[NewRow]) -> list[int]:
    if not rows:
        return []
    connection = connections[using]
    with connection.cursor() as cursor:
        cursor.execute(f"SELECT outbox_insert_{queue}(%s)", [to_json(rows).decode()])
        ids = [row_id for (row_id,) in cursor.fetchall()]
    wakeups.send_after_commit(queue, connection)
    return ids


def create_functions(using: str, **kwargs: Any) -> None:
    """Runs before every `migrate`, since a host's migrations may publish.

    Ship a change to them with a migration, if only an empty one, so that deploys run `migrate`.
    """
    if connections[using].vendor == "postgresql" and router.allow_migrate(using, "outbox"):
        require_owner(connections[using])
        with connections[using].cursor() as cursor:
            cursor.execute(query("create_functions"))
