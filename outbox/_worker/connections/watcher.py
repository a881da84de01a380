"""Sees what is done on a psycopg connection, even by code that goes round Django's cursor.

This module holds the outbox's uses of psycopg's and Django's private parts.
`tests/outbox/test_internals.py` fails when one of them changes.
"""

import re
from collections.abc import Callable, Generator
from functools import cache, lru_cache
from time import monotonic
from typing import Any

from django.db import connections
from django.db.utils import load_backend
from psycopg.sql import Composable

from tenancy._database import sockets
from tenancy._database.internals import Raw

# Without these, a server that vanishes leaves a statement waiting for hours.
NOTICE_DEAD_SERVERS: dict[str, Any] = {
    "connect_timeout": 5,
    "keepalives_idle": 5,
    "keepalives_interval": 2,
    "keepalives_count": 3,
    "tcp_user_timeout": 10_000,
}

# What may outlast its transaction. A procedure or a DO block could do any of it.
SESSION_STATE = re.compile(
    r"""
      (^|;|\*/|--.*\n)\s*
      (set\s+(?!local\b|transaction\b|constraints\b) | (reset|listen|prepare|declare|call|do)\b)
    | \bset_config\b | \bpg_(try_)?advisory_lock | \b(create|into)\s+(\w+\s+)?temp(orary)?\b
    """,
    re.VERBOSE | re.IGNORECASE,
)
LONGEST_CACHED = 10_000

# Is called about ten times a second while a statement waits, with the seconds so far.
WhileWaiting = Callable[[Raw, float], None]


class Watcher:
    def __init__(self, raw: Raw) -> None:
        self.exchanges = 0  # With the server, so far.
        self.has_session_state = False
        self.while_waiting: WhileWaiting | None = None
        self._raw, self._wait = raw, raw.wait
        raw.wait = self._watch  # type: ignore[method-assign, assignment]
        raw.cursor_factory = _noticing_session_state(raw.cursor_factory)  # type: ignore[arg-type]
        raw.watcher = self  # type: ignore[attr-defined]
        sockets.remember_raw(raw)

    def _watch(self, exchange: Generator[Any, Any, Any], *args: Any, **kwargs: Any) -> Any:
        self.exchanges += 1
        return self._wait(self._with_callback(exchange), *args, **kwargs)

    def _with_callback(self, exchange: Generator[Any, Any, Any]) -> Generator[Any, Any, Any]:
        """psycopg drives each exchange as a generator, and sends it 0 when nothing has arrived."""
        started = monotonic()
        try:
            wanted = next(exchange)
            while True:
                ready = yield wanted
                if not ready and self.while_waiting:
                    self.while_waiting(self._raw, monotonic() - started)
                wanted = exchange.send(ready)
        except StopIteration as end:
            return end.value


def watcher_of(raw: Raw) -> Watcher | None:
    return getattr(raw, "watcher", None)


def make_connection(alias: str, mixin: type | None = None, *, for_queue: bool = False) -> Any:
    """Return a new Django connection of the host's own backend, outside any pool of the host's."""
    config = connections.settings[alias]
    options = NOTICE_DEAD_SERVERS | config["OPTIONS"]
    options.pop("pool", None)
    if for_queue:
        options.pop("isolation_level", None)  # Claims and lane limits rely on READ COMMITTED.
    ours = {"OPTIONS": options, "AUTOCOMMIT": True, "CONN_HEALTH_CHECKS": False}
    return _class_for(config["ENGINE"], mixin)(config | ours | {"CONN_MAX_AGE": None}, alias)


@cache
def _class_for(engine: str, mixin: type | None) -> Any:
    backend = load_backend(engine).DatabaseWrapper
    return type("DatabaseWrapper", (mixin, backend), {}) if mixin else backend


@cache
def _noticing_session_state(base: Any) -> Any:
    class Cursor(base):  # type: ignore[misc]
        __slots__ = ()

        def execute(self, query: Any, *args: Any, **kwargs: Any) -> Any:
            if _leaves_session_state(query, self.connection):
                self.connection.watcher.has_session_state = True
            return super().execute(query, *args, **kwargs)

    return Cursor


def _leaves_session_state(query: Any, raw: Raw) -> bool:
    if not isinstance(query, str):
        query = query.as_string(raw) if isinstance(query, Composable) else str(query)[2:]
    search = _search_cached if len(query) <= LONGEST_CACHED else SESSION_STATE.search
    return search(query) is not None


_search_cached = lru_cache(maxsize=2048)(SESSION_STATE.search)
