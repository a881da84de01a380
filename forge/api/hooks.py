"""Hooks, which work alike under an organization and under a repository.

These views open their own units of work, because checking a URL asks DNS.
"""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from typing import Any, Literal

from django.http import HttpResponse
from django.shortcuts import get_object_or_404
from ninja import Query, Router, Schema

from forge.api.github_events import GITHUB_EVENTS
from forge.api.responses import Paging, no_content, respond, respond_with_page
from forge.payloads import hooks as shapes
from forge.repos.hooks import hook_place
from forge.request import SignedInRequest
from tenancy.transaction import unit_of_work
from webhooks import endpoints
from webhooks.destinations import check_change, check_url
from webhooks.host import Place
from webhooks.log import deliveries_of
from webhooks.models import Endpoint
from webhooks.signing import standard_form


class ConfigChange(Schema):
    url: str = ""
    secret: str = ""
    content_type: Literal["json"] = "json"
    insecure_ssl: Literal["0", 0] = "0"


class Config(ConfigChange):
    url: str


class NewHook(Schema):
    config: Config
    events: list[str] = ["push"]
    active: bool = True


class HookChange(Schema):
    config: ConfigChange = ConfigChange()
    events: list[str] | None = None
    add_events: list[str] = []
    remove_events: list[str] = []
    active: bool | None = None


def list_hooks(request: SignedInRequest, paging: Query[Paging]) -> HttpResponse:
    place = _place(request)
    with unit_of_work(place.workspace):
        return respond_with_page(request, paging, place.endpoints(), partial(_json, request))


def create_hook(request: SignedInRequest, body: NewHook) -> HttpResponse:
    place, destination = _place(request), check_url(body.config.url)
    endpoints.require_known_events(body.events, also=GITHUB_EVENTS)
    with unit_of_work(place.workspace):
        hook, secret = endpoints.create_endpoint(
            place,
            destination,
            actor=request.user,
            events=body.events,
            secret=body.config.secret,
            active=body.active,
        )
    return respond({**_json(request, hook), "secret": standard_form(secret)}, 201)


def get_hook(request: SignedInRequest, hook_id: int) -> HttpResponse:
    with _hook(request, hook_id) as hook:
        return respond(_json(request, hook))


def edit_hook(request: SignedInRequest, hook_id: int, body: HookChange) -> HttpResponse:
    with _hook(request, hook_id) as hook:
        shown = hook.url
    destination = check_change(body.config.url, shown) if body.config.url else None
    with _hook(request, hook_id) as hook:
        events = [*(hook.events if body.events is None else body.events), *body.add_events]
        endpoints.require_known_events(events, also=[*GITHUB_EVENTS, *hook.events])
        unwanted = {event.strip().lower() for event in body.remove_events}
        endpoints.update_endpoint(
            hook,
            actor=request.user,
            destination=destination,
            events=[event for event in events if event.strip().lower() not in unwanted],
            active=body.active,
        )
        if body.config.secret:
            endpoints.rotate_secret(hook, secret=body.config.secret)
    return respond(_json(request, hook))


def delete_hook(request: SignedInRequest, hook_id: int) -> HttpResponse:
    with _hook(request, hook_id) as hook:
        endpoints.delete_endpoint(hook)
    return no_content()


def ping_hook(request: SignedInRequest, hook_id: int) -> HttpResponse:
    with _hook(request, hook_id) as hook:
        endpoints.ping(hook, actor=request.user)
    return no_content()


def list_deliveries(request: SignedInRequest, hook_id: int, paging: Query[Paging]) -> HttpResponse:
    with _hook(request, hook_id) as hook:
        return respond_with_page(request, paging, deliveries_of(hook), shapes.delivery_summary_json)


def get_delivery(request: SignedInRequest, hook_id: int, delivery_id: int) -> HttpResponse:
    with _hook(request, hook_id) as hook:
        return respond(shapes.delivery_json(get_object_or_404(deliveries_of(hook), pk=delivery_id)))


def redeliver(request: SignedInRequest, hook_id: int, delivery_id: int) -> HttpResponse:
    with _hook(request, hook_id) as hook:
        endpoints.redeliver(get_object_or_404(hook.deliveries, pk=delivery_id))
    return respond({}, 202)


HOOK = "/{int:hook_id}"
DELIVERY = HOOK + "/deliveries/{int:delivery_id}"
ROUTES: list[tuple[str, str, Callable[..., HttpResponse], Any]] = [
    ("GET", "", list_hooks, list[shapes.HookJson]),
    ("POST", "", create_hook, {201: shapes.HookJson}),
    ("GET", HOOK, get_hook, shapes.HookJson),
    ("PATCH", HOOK, edit_hook, shapes.HookJson),
    ("DELETE", HOOK, delete_hook, {204: None}),
    ("POST", HOOK + "/pings", ping_hook, {204: None}),
    ("GET", HOOK + "/deliveries", list_deliveries, list[shapes.DeliverySummaryJson]),
    ("GET", DELIVERY, get_delivery, shapes.DeliveryJson),
    ("POST", DELIVERY + "/attempts", redeliver, {202: dict}),
]


def hook_router(kind: str) -> Router:
    router = Router(tags=["hooks"])
    for method, path, view, response in ROUTES:
        name = f"{kind}_{view.__name__}"
        router.add_api_operation(
            path, [method], view, response=response, operation_id=name, url_name="hooks"
        )
    return router


def _place(request: SignedInRequest) -> Place:
    return hook_place(request.user, request.account, getattr(request, "repository", None))


@contextmanager
def _hook(request: SignedInRequest, hook_id: int) -> Iterator[Endpoint]:
    place = _place(request)
    with unit_of_work(place.workspace):
        hooks = place.endpoints()
        if request.method == "PATCH":
            hooks = hooks.select_for_update(no_key=True)
        yield get_object_or_404(hooks, pk=hook_id)


def _json(request: SignedInRequest, hook: Endpoint) -> shapes.HookJson:
    return shapes.hook_json(hook, request.account, getattr(request, "repository", None))
