"""The one way to work on every tenant at once."""

import logging
from functools import partial

from django.core.exceptions import ValidationError
from django.db.backends.base.base import BaseDatabaseWrapper

from tenancy._database.blocks import Block, current_database
from tenancy._database.context import Context
from tenancy._database.logins import may_maintain
from tenancy._registry import rules_of, tenant_tables
from tenancy.errors import TenancyError
from tenancy.policies import TenantPolicy, field_of
from tenancy.workspaces import Keyed, key_of

__all__ = ["erase_workspace", "maintenance"]

logger = logging.getLogger(__name__)

NO_TIMEOUTS = {
    "statement_timeout": "0",
    "idle_in_transaction_session_timeout": "0",
}


def maintenance(reason: str, *, using: str | None = None) -> Block:
    """Run the block in one transaction that sees every workspace, and log why.

    It is for backfills and for deletions that cascade across tenants. It has no timeouts. It needs
    the login that owns the tables, or one that `manage.py tenancy_login` has set up.
    """
    return Block(using, partial(_context_for, reason), NO_TIMEOUTS)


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


def _context_for(reason: str, connection: BaseDatabaseWrapper, outer: Context | None) -> Context:
    if outer and outer.bound is not None:
        raise TenancyError("maintenance() cannot widen a unit of work. Call it outside one.")
    if not may_maintain(connection):
        raise TenancyError(
            "maintenance() needs the login that owns the tables, or one that `manage.py "
            "tenancy_login` has set up."
        )
    logger.warning("Working on all workspaces of %r: %s", connection.alias, reason)
    return Context(maintenance=True)
