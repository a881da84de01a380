"""What a connection may see right now, kept in step between Python and PostgreSQL."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass
from functools import lru_cache
from typing import NamedTuple
from weakref import WeakKeyDictionary

from django.conf import settings
from django.db import DEFAULT_DB_ALIAS, connections
from django.db.backends.base.base import BaseDatabaseWrapper
from psycopg.sql import quote

from tenancy.commit import checked_atomic, is_doomed
from tenancy.logins import Login, inspect_login

DEFAULT_TIMEOUT = 30.0


class Context(NamedTuple):
    """A unit of work has workspaces, a capability has a name, and maintenance has neither."""

    workspaces: frozenset[str] = frozenset()
    capability: str = ""
    subject: str = ""
    maintenance: bool = False
    # The workspaces of the nearest unit of work, which nothing inside it may exceed.
    bound: frozenset[str] | None = None

    def as_settings(self, login: Login) -> dict[str, str]:
        quoted = (key.replace("\\", "\\\\").replace('"', '\\"') for key in self.workspaces)
        return {
            "app.workspace_ids": "{" + ",".join(f'"{key}"' for key in quoted) + "}",
            "app.capability": self.capability,
            "app.subject": self.subject,
            "role": "none" if self.maintenance else login.role,
        }


@dataclass(slots=True)
class ConnectionState:
    database: str
    context: Context | None = None
    # PostgreSQL has yet to be told of `context`; the query guard does so before the next statement.
    unsent: bool = False


_states: WeakKeyDictionary[BaseDatabaseWrapper, ConnectionState] = WeakKeyDictionary()
_entered: ContextVar[tuple[ConnectionState, ...]] = ContextVar("entered", default=())
_fallback_database: ContextVar[str] = ContextVar("fallback_database", default=DEFAULT_DB_ALIAS)


def state_of(connection: BaseDatabaseWrapper) -> ConnectionState:
    state = _states.get(connection)
    if state is None:
        state = _states[connection] = ConnectionState(connection.alias)
    return state


def innermost() -> ConnectionState | None:
    """Return the state of the connection whose context was entered last and is still open."""
    for state in reversed(_entered.get()):
        if state.context is not None:
            return state
    return None


def current_database() -> str:
    """Return the alias of the open unit of work, or else of the database being worked on."""
    state = innermost()
    return state.database if state else _fallback_database.get()


def current_workspaces(using: str | None = None) -> frozenset[str]:
    """Return the keys of the open unit of work's workspaces; empty if none is open."""
    context = state_of(connections[using or current_database()]).context
    return context.workspaces if context else frozenset()


@contextmanager
def use_database(alias: str) -> Iterator[None]:
    """Make `alias` the database of every unit of work in the block that names no other."""
    token = _fallback_database.set(alias)
    try:
        yield
    finally:
        _fallback_database.reset(token)


@contextmanager
def enter(context: Context, using: str, tuning: Mapping[str, str] | None = None) -> Iterator[None]:
    """Run the block atomically in `context`, and leave nothing of it behind.

    `tuning` holds further PostgreSQL settings for the length of the block.
    """
    connection = connections[using]
    state = state_of(connection)
    outer, entered = state.context, _entered.get()
    nested = connection.in_atomic_block or not connection.get_autocommit()

    wanted = context.as_settings(inspect_login(connection)) if context != outer else {}
    if outer is None:
        wanted |= _timeouts()
    wanted |= tuning or {}

    def leave() -> None:
        state.context = outer
        _entered.set(entered)

    try:
        # Commit hooks run outside the context: they may use the network, or open another.
        with checked_atomic(using, on_commit=leave):
            if outer and wanted and not tuning:
                previous = outer.as_settings(inspect_login(connection))
            else:
                previous = _read_settings(connection, list(wanted)) if nested else {}
            set_locally(connection, wanted)
            state.context = context
            _entered.set((*entered, state))
            yield
            # Releasing a savepoint keeps its settings. Only a rollback undoes them unasked.
            if not is_doomed(connection):
                set_locally(connection, previous)
    finally:
        leave()
        state.unsent = state.unsent and outer is not None


def send(connection: BaseDatabaseWrapper, tuning: Mapping[str, str] | None = None) -> None:
    """Tell PostgreSQL of the connection's context."""
    state = state_of(connection)
    assert state.context is not None
    state.unsent = False
    set_locally(
        connection, {**state.context.as_settings(inspect_login(connection)), **(tuning or {})}
    )


def set_locally(connection: BaseDatabaseWrapper, values: Mapping[str, str]) -> None:
    """Change PostgreSQL settings until the end of the transaction, in one statement."""
    if values:
        # Every transaction pays for this, so it skips Django's cursor and its binding.
        connection.validate_no_broken_transaction()
        with connection.wrap_database_errors:
            calls = ", ".join([_set_config(name, value) for name, value in values.items()])
            connection.connection.execute(f"SELECT {calls}", prepare=False)


@lru_cache(maxsize=256)
def _set_config(name: str, value: str) -> str:
    return f"set_config({quote(name)}, {quote(value)}, true)"


def _read_settings(connection: BaseDatabaseWrapper, names: list[str]) -> dict[str, str]:
    if not names:
        return {}
    calls = ", ".join(["coalesce(current_setting(%s, true), '')"] * len(names))
    with connection.cursor() as cursor:
        cursor.execute(f"SELECT {calls}", names)
        return dict(zip(names, cursor.fetchone(), strict=True))


def _timeouts() -> dict[str, str]:
    statement = getattr(settings, "TENANCY_STATEMENT_TIMEOUT", DEFAULT_TIMEOUT)
    idle = getattr(settings, "TENANCY_IDLE_TIMEOUT", DEFAULT_TIMEOUT)
    return {
        "statement_timeout": milliseconds(statement),
        "idle_in_transaction_session_timeout": milliseconds(idle),
    }


def milliseconds(seconds: float) -> str:
    return f"{round(seconds * 1000)}ms"
