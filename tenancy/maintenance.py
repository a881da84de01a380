"""The one way to work on every tenant at once."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager

from django.core.exceptions import ValidationError
from django.db import connections

from tenancy.context import Context, current_database, enter, state_of
from tenancy.errors import TenancyError
from tenancy.logins import inspect_login
from tenancy.policies import TenantPolicy, field_of
from tenancy.registry import rules_of, tenant_tables
from tenancy.workspaces import Keyed, key_of

logger = logging.getLogger(__name__)

NO_TIMEOUTS = {
    "statement_timeout": "0",
    "idle_in_transaction_session_timeout": "0",
}


@contextmanager
def maintenance(reason: str, *, using: str | None = None) -> Iterator[None]:
    """Run the block in one transaction that sees every workspace, and log why.

    It is for backfills and for deletions that cascade across tenants. It has no timeouts, and
    needs the login that owns the tables.
    """
    connection = connections[using or current_database()]
    outer = state_of(connection).context
    if outer and outer.bound is not None:
        raise TenancyError("maintenance() cannot widen a unit of work. Call it outside one.")
    if not inspect_login(connection).exempt:
        raise TenancyError("maintenance() needs the login that owns the tables.")
    logger.warning("Working on all workspaces of %r: %s", connection.alias, reason)
    with enter(Context(maintenance=True), connection.alias, NO_TIMEOUTS):
        yield


def erase_workspace(workspace: Keyed) -> None:
    """Delete a workspace's rows from every tenant table. Call it inside `maintenance()`.

    Rows that hold the workspace as a text key, as events do, are beyond the reach of a cascade.
    """
    for model in tenant_tables().values():
        if not model._meta.managed:
            continue
        field = rules_of(model, TenantPolicy)[0].field
        try:
            key = field_of(model, field).to_python(key_of(workspace))
        except ValidationError:
            continue  # This table's tenants have another kind of key.
        model._base_manager.using(current_database()).filter(**{field: key}).delete()
