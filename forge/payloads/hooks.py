import json
from typing import Any, NotRequired

from typing_extensions import TypedDict

from forge.accounts.models import Account
from forge.payloads.formats import api_url, timestamp
from forge.repos.models import Repository
from webhooks.models import Attempt, Delivery, Endpoint


class HookConfigJson(TypedDict):
    url: str
    content_type: str
    insecure_ssl: str


class HookJson(TypedDict):
    id: int
    type: str
    name: str
    active: bool
    events: list[str]
    config: HookConfigJson
    url: str
    ping_url: str
    deliveries_url: str
    created_at: str
    secret: NotRequired[str]  # Only in the answer that creates it.


class DeliverySummaryJson(TypedDict):
    id: int
    guid: str
    event: str
    delivered_at: str
    redelivery: bool
    duration: float
    status: str
    status_code: int
    repository_id: int | None


class ExchangeJson(TypedDict):
    headers: dict[str, str]
    payload: Any


class DeliveryJson(DeliverySummaryJson):
    action: str | None
    url: str
    request: ExchangeJson
    response: ExchangeJson


def hook_json(hook: Endpoint, owner: Account, repository: Repository | None) -> HookJson:
    parent = f"/repos/{repository}" if repository else f"/orgs/{owner}"
    url = api_url(f"{parent}/hooks/{hook.pk}")
    return {
        "id": hook.pk,
        "type": "Repository" if repository else "Organization",
        "name": "web",
        "active": hook.active,
        "events": hook.events,
        "config": {"url": hook.url, "content_type": "json", "insecure_ssl": "0"},
        "url": url,
        "ping_url": f"{url}/pings",
        "deliveries_url": f"{url}/deliveries",
        "created_at": timestamp(hook.created_at),
    }


def delivery_summary_json(delivery: Delivery) -> DeliverySummaryJson:
    """GitHub never retries, so a delivery has one outcome there. Ours shows its latest."""
    attempt = _latest(delivery)
    failure = attempt.error or f"Invalid HTTP Response: {attempt.status}"
    return {
        "id": delivery.pk,
        "guid": str(delivery.guid),
        "event": delivery.message.name,
        "delivered_at": timestamp(attempt.created_at),
        "redelivery": delivery.redelivered,
        "duration": round(attempt.seconds, 3),
        "status": "OK" if attempt.ok else failure,
        "status_code": attempt.status or 0,
        "repository_id": int(delivery.message.scope) if delivery.message.scope else None,
    }


def delivery_json(delivery: Delivery) -> DeliveryJson:
    attempt, payload = _latest(delivery), json.loads(bytes(delivery.message.body))
    return {
        **delivery_summary_json(delivery),
        "action": payload.get("action"),
        "url": attempt.url or delivery.endpoint.url,
        "request": {"headers": attempt.request_headers or {}, "payload": payload},
        "response": {"headers": attempt.reply_headers or {}, "payload": attempt.reply},
    }


def _latest(delivery: Delivery) -> Attempt:
    unsent = Attempt(error=delivery.state, seconds=0, created_at=delivery.created_at)
    return next(iter(delivery.latest), unsent)  # type: ignore[attr-defined]
