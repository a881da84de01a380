"""Tenancy's own queries, which go round the query guard and a test's count of queries."""

from typing import Any

from django.db.backends.base.base import BaseDatabaseWrapper


def fetch(connection: BaseDatabaseWrapper, sql: str, params: list[Any] | None = None) -> list[Any]:
    """Run the SQL, and return its rows if it has any."""
    connection.validate_no_broken_transaction()
    connection.close_if_health_check_failed()
    connection.ensure_connection()
    with connection.wrap_database_errors:
        cursor = connection.connection.execute(sql, params, prepare=False)
        return [] if cursor.description is None else list(cursor.fetchall())
