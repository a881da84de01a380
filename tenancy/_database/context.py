"""What a transaction may see, and the SQL that tells PostgreSQL."""

from collections.abc import Mapping
from contextvars import ContextVar
from functools import lru_cache
from typing import NamedTuple

from django.conf import settings
from psycopg.sql import quote

DEFAULT_TIMEOUT = 30.0
# For code that has a time limit of its own, as a job does.
shortest_timeout: ContextVar[float] = ContextVar("shortest_timeout", default=0.0)

# Superusers, logins with BYPASSRLS and table owners all skip row-level security. Any of them that
# owns the database can act as this built-in role, which skips nothing.
RESTRICTED_ROLE = "pg_database_owner"
# A login that owns nothing does its maintenance as the role of its name with this after it.
MAINTENANCE_SUFFIX = "_maintenance"

# PostgreSQL chooses the role in each transaction, so that it never depends on an earlier answer.
UNIT_OF_WORK_ROLE = f"""
    CASE WHEN pg_has_role(session_user, '{RESTRICTED_ROLE}', 'MEMBER')
    THEN '{RESTRICTED_ROLE}' ELSE 'none' END
"""
MAINTENANCE_ROLE = f"""
    CASE WHEN pg_has_role(
        session_user, to_regrole(quote_ident(session_user || '{MAINTENANCE_SUFFIX}')), 'MEMBER'
    )
    THEN session_user || '{MAINTENANCE_SUFFIX}' ELSE 'none' END
"""
# "$user" means the current role, so the login's own schema would drop out when that changes.
LOGINS_SEARCH_PATH = """
    replace(
        replace(current_setting('search_path'), '"$user"', '$user'),
        '$user',
        quote_ident(session_user)
    )
"""
CONTEXT_SETTINGS = ("search_path", "role", "app.workspace_ids", "app.capability", "app.subject")


class Context(NamedTuple):
    """A unit of work has workspaces, a capability has a name, and maintenance has neither."""

    workspaces: frozenset[str] = frozenset()
    capability: str = ""
    subject: str = ""
    maintenance: bool = False
    # The workspaces of the nearest unit of work, which nothing inside it may exceed.
    bound: frozenset[str] | None = None


@lru_cache(maxsize=1024)
def calls_that_enter(context: Context) -> str:
    """Return the calls, for a SELECT, that put the context in force until the transaction ends."""
    keys = (key.replace("\\", "\\\\").replace('"', '\\"') for key in context.workspaces)
    values = [
        LOGINS_SEARCH_PATH,
        MAINTENANCE_ROLE if context.maintenance else UNIT_OF_WORK_ROLE,
        quote("{" + ",".join(f'"{key}"' for key in keys) + "}"),
        quote(context.capability),
        quote(context.subject),
    ]
    return ", ".join(
        f"set_config('{name}', {value}, true)"
        for name, value in zip(CONTEXT_SETTINGS, values, strict=True)
    )


def calls_that_set(values: Mapping[str, str]) -> list[str]:
    return [_call_that_sets(name, value) for name, value in values.items()]


def calls_that_read(names: list[str]) -> list[str]:
    return [f"current_setting({quote(name)}, true)" for name in names]


@lru_cache(maxsize=256)
def _call_that_sets(name: str, value: str) -> str:
    return f"set_config({quote(name)}, {quote(value)}, true)"


def timeouts() -> dict[str, str]:
    statement = getattr(settings, "TENANCY_STATEMENT_TIMEOUT", DEFAULT_TIMEOUT)
    idle = getattr(settings, "TENANCY_IDLE_TIMEOUT", DEFAULT_TIMEOUT)
    at_least = shortest_timeout.get()
    return {
        "statement_timeout": milliseconds(statement and max(statement, at_least)),
        "idle_in_transaction_session_timeout": milliseconds(idle and max(idle, at_least)),
    }


def milliseconds(seconds: float) -> str:
    return f"{round(min(seconds * 1000, 2**31 - 1))}ms"
