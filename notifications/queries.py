"""Bulk writes that the ORM cannot express."""

from collections.abc import Iterable
from typing import Any

from django.db import connections
from pydantic_core import to_json

from tenancy.transaction import current_database

# Both take their locks in one order, and let only a later event change a row.

UPSERT_INBOX = """
    INSERT INTO notifications_notification AS old
        (workspace, scope, thread, user_id, place, title, url, reason, updated_at)
    SELECT workspace, scope, thread, user_id, place, title, url, reason, updated_at
    FROM json_populate_recordset(NULL::notifications_notification, %s)
    ORDER BY workspace, scope, thread, user_id
    ON CONFLICT (workspace, scope, thread, user_id) DO UPDATE
    SET place = excluded.place,
        title = excluded.title,
        url = excluded.url,
        reason = excluded.reason,
        updated_at = excluded.updated_at,
        state = 'unread'
    WHERE old.updated_at < excluded.updated_at
"""

UPSERT_SUBSCRIPTIONS = """
    INSERT INTO notifications_subscription AS old
        (workspace, scope, thread, user_id, reason, muted, changed_at)
    SELECT workspace, scope, thread, user_id, reason, false, changed_at
    FROM json_populate_recordset(NULL::notifications_subscription, %s)
    ORDER BY workspace, scope, thread, user_id
    ON CONFLICT (workspace, scope, thread, user_id) DO UPDATE
    SET reason = excluded.reason, muted = false, changed_at = excluded.changed_at
    WHERE old.changed_at < excluded.changed_at
"""


def upsert(statement: str, rows: Iterable[dict[str, Any]]) -> None:
    if rows := list(rows):
        with connections[current_database()].cursor() as cursor:
            cursor.execute(statement, [to_json(rows).decode()])
