"""The outbox's hand-written SQL lives in its queries.sql files, under names."""

import re
from functools import cache
from importlib.resources import files
from typing import Any

import psycopg
from django.db import connections

_FILES = [files("outbox") / name for name in ("_queue/queries.sql", "_operations/queries.sql")]
_PARTS = re.split(r"^-- name: (\w+)\n", "".join(f.read_text() for f in _FILES), flags=re.M)
_QUERIES = {
    name: re.sub(r"^ *--.*\n", "", text, flags=re.M).strip().removesuffix(";")
    for name, text in zip(_PARTS[1::2], _PARTS[2::2], strict=True)
}


@cache
def query(name: str, /, **fragments: str) -> str:
    """Return a query, with each `{placeholder}` filled by trusted SQL."""
    return _QUERIES[name].format(**fragments)


def fetch(using: str, sql: str, params: dict[str, Any]) -> list[Any]:
    with connections[using].cursor() as cursor:
        cursor.execute(sql, params)
        return cursor.fetchall()  # type: ignore[no-any-return]


def execute(using: str, sql: str, params: dict[str, Any]) -> int:
    """Run a statement, and return how many rows it changed."""
    with connections[using].cursor() as cursor:
        cursor.execute(sql, params)
        return cursor.rowcount  # type: ignore[no-any-return]


def run_prepared(using: str, sql: str, params: dict[str, Any]) -> psycopg.Cursor[Any]:
    """Run a statement in the open transaction, and keep its plan if the connection may."""
    connection = connections[using]
    with connection.wrap_database_errors:
        return psycopg.Cursor(connection.connection).execute(sql, params, prepare=True)


def id_array(ids: list[int]) -> str:
    """Far quicker than having psycopg adapt the list."""
    return "{" + ",".join(map(str, ids)) + "}"
