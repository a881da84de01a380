"""The delivery log: write attempts to it, read it, and prune it."""

from collections.abc import Sequence
from typing import Any

from django.db import connections
from django.db.models import Exists, OuterRef, Prefetch, QuerySet
from pydantic_core import to_json

from outbox.capabilities import WORK
from outbox.housekeeping import chore, delete_older_than
from tenancy.transaction import current_database
from webhooks.health import delay_after
from webhooks.models import LOG_LIFETIME, Attempt, Delivery, Endpoint, Message
from webhooks.sending import Sent

# A delivery that was deleted meanwhile matches nothing, and one that was missed stays so.
RECORD_ATTEMPTS = """
    WITH sent AS (
        SELECT * FROM json_to_recordset(%s) AS sent (
            id bigint, state text, delay float8, url text, request_headers jsonb, status int,
            error text, reply_headers jsonb, reply text, seconds float8, asked_to_wait bool
        )
    ), recorded AS (
        UPDATE webhooks_delivery AS delivery
        SET failures = failures + (sent.state <> 'delivered')::int,
            hurried_after = CASE WHEN asked_to_wait THEN failures + 1 ELSE hurried_after END,
            state = CASE WHEN delivery.state = 'pending' OR sent.state = 'delivered'
                THEN sent.state ELSE delivery.state END,
            next_attempt_at = CASE WHEN delivery.state = 'pending'
                THEN statement_timestamp() + make_interval(secs => sent.delay) END
        FROM sent
        WHERE delivery.id = sent.id AND delivery.id = ANY (%s)
        RETURNING delivery.workspace, sent.*
    )
    INSERT INTO webhooks_attempt
        (workspace, delivery_id, url, request_headers, status, error, reply_headers, reply, seconds)
    SELECT workspace, id, url, request_headers, status, error, reply_headers, reply, seconds
    FROM recorded
"""

# The ORM's cascade would load every delivery first.
DELETE_DELIVERIES = """
    WITH deleted AS (DELETE FROM webhooks_delivery WHERE id IN ({ids}) RETURNING id)
    DELETE FROM webhooks_attempt WHERE delivery_id IN (SELECT id FROM deleted)
"""


def record_attempts(attempts: Sequence[Sent]) -> list[float | None]:
    """Return the seconds until each delivery's next attempt, if it is to have one."""
    rows = [_as_row(sent) for sent in attempts]
    with connections[current_database()].cursor() as cursor:
        cursor.execute(RECORD_ATTEMPTS, [to_json(rows).decode(), [row["id"] for row in rows]])
    return [row["delay"] for row in rows]


def _as_row(sent: Sent) -> dict[str, Any]:
    delivery, headers, reply = sent
    delay = None if reply.ok else delay_after(delivery.failures + 1, reply)
    unsuccessful = Delivery.State.PENDING if delay else Delivery.State.FAILED
    return {
        "id": delivery.pk,
        "state": Delivery.State.DELIVERED if reply.ok else unsuccessful,
        "delay": delay,
        "asked_to_wait": "retry-after" in reply.headers,
        "url": delivery.endpoint.url,
        "request_headers": headers,
        "status": reply.status,
        "error": reply.error,
        "reply_headers": reply.headers,
        "reply": reply.body,
        "seconds": reply.seconds,
    }


def deliveries_of(endpoint: Endpoint) -> QuerySet[Delivery]:
    """Newest first, each with `.latest`: a list that holds its last attempt, if it has had one."""
    latest = Prefetch("attempts", Attempt.objects.order_by("-pk")[:1], to_attr="latest")
    with_message = endpoint.deliveries.select_related("message").defer("message__body")
    return with_message.prefetch_related(latest).order_by("-pk")


def delete_deliveries(deliveries: QuerySet[Delivery]) -> None:
    ids, params = deliveries.values("pk").query.sql_with_params()
    with connections[deliveries.db].cursor() as cursor:
        cursor.execute(DELETE_DELIVERIES.format(ids=ids), params)


@chore(name="webhooks.prune_log")
def prune() -> bool:
    waiting = Delivery.objects.filter(message=OuterRef("pk"), state=Delivery.State.PENDING)
    with WORK():
        return delete_older_than(LOG_LIFETIME, Message.objects.filter(~Exists(waiting)).only("pk"))
