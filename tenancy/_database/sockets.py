"""The process's connections to PostgreSQL, as sockets that can be cut off or left to a parent."""

import os
import socket
from contextlib import suppress
from weakref import WeakSet, ref

import psycopg
from django.db.backends.base.base import BaseDatabaseWrapper

from tenancy._database.internals import Raw

# A plain set, since it is copied in one step while other threads add to it.
_connections: set[ref[BaseDatabaseWrapper]] = set()
_raws: WeakSet[Raw] = WeakSet()  # Some lie idle in a pool, with no Django connection.


def remember(connection: BaseDatabaseWrapper) -> None:
    _connections.add(ref(connection, _connections.discard))
    if connection.connection is not None:
        remember_raw(connection.connection)


def remember_raw(raw: Raw) -> None:
    _raws.add(raw)


def known_connections() -> list[BaseDatabaseWrapper]:
    """Return the PostgreSQL connections of every thread."""
    return [connection for each in _connections.copy() if (connection := each())]


def cut_off(raw: Raw | None) -> None:
    """Shut the socket down. PostgreSQL rolls back, and whoever is using it gets an error.

    Closing it instead would free memory that another thread may be reading.
    """
    if raw is not None:
        with suppress(psycopg.Error, OSError), socket.socket(fileno=os.dup(raw.fileno())) as copy:
            copy.shutdown(socket.SHUT_RDWR)


def release_inherited() -> list[BaseDatabaseWrapper]:
    """In a forked child: close its copy of each socket, without a word to the server."""
    with open(os.devnull, "wb") as nowhere:
        for raw in _raws:
            if not raw.closed:
                os.dup2(nowhere.fileno(), raw.fileno())
                raw.pgconn.finish()
    return known_connections()
