"""The pages on which customers manage their endpoints. `Host.place_for` decides who gets in."""

import json
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from django.core.exceptions import ValidationError
from django.http import Http404, HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.urls import reverse
from django.views.decorators.cache import never_cache
from django.views.decorators.csrf import csrf_protect
from django.views.decorators.http import require_http_methods

from tenancy.middleware import no_unit_of_work
from tenancy.transaction import unit_of_work
from webhooks import endpoints, forms
from webhooks.destinations import Destination, check_change, check_url
from webhooks.host import Place, host
from webhooks.log import deliveries_of
from webhooks.models import Delivery, Endpoint
from webhooks.signing import standard_form

PAGE = 30
NOTICES = {
    "saved": "The endpoint was saved.",
    "ping": "A ping is on its way.",
    "enable": "The endpoint is enabled. Use Recover to send what it missed.",
    "redeliver": "It will be sent again in a moment.",
    "recovered": "What had failed or was missed is being sent again.",
    "nothing": "Nothing failed or was missed in that time.",
    "refused": "The endpoint is disabled. Enable it first.",
}


@dataclass
class Visit:
    request: HttpRequest
    place: Place
    home: str  # The URL of the list, under which the other pages lie.
    ids: dict[str, int]

    def unit_of_work(self) -> Any:
        return unit_of_work(self.place.workspace, using=self.place.database)

    def endpoint(self, *, lock: bool = False) -> Endpoint:
        here = self.place.endpoints()
        here = here.select_for_update(no_key=True) if lock else here
        return get_object_or_404(here, pk=self.ids["hook_id"])

    def delivery(self) -> Delivery:
        return get_object_or_404(self.endpoint().deliveries, pk=self.ids["delivery_id"])

    def show(self, template: str, **context: Any) -> HttpResponse:
        context |= {"home": self.home, "notice": NOTICES.get(self.request.GET.get("done", ""))}
        status = 422 if "form" in context and context["form"].errors else 200
        return render(self.request, f"webhooks/{template}.html", context, status=status)

    def done(self, what: str, page: str = "") -> HttpResponse:
        return redirect(f"{self.home}{self.ids['hook_id']}/{page}?done={what}")


def page(*methods: str) -> Callable[[Callable[[Visit], HttpResponse]], Callable[..., HttpResponse]]:
    """The views open their own units of work, because checking a URL asks DNS."""

    def decorate(view: Callable[[Visit], HttpResponse]) -> Callable[..., HttpResponse]:
        def admit(request: HttpRequest, **arguments: Any) -> HttpResponse:
            ids: dict[str, int] = {
                key: arguments.pop(key) for key in ("hook_id", "delivery_id") if key in arguments
            }
            place = host().place_for(request, **arguments)
            if place is None or request.resolver_match is None:
                raise Http404
            home = reverse(f"{request.resolver_match.namespace}:list", kwargs=arguments)
            return view(Visit(request, place, home, ids))

        return no_unit_of_work(
            never_cache(csrf_protect(require_http_methods(list(methods))(admit)))
        )

    return decorate


@page("GET")
def endpoint_list(visit: Visit) -> HttpResponse:
    with visit.unit_of_work():
        return visit.show("list", endpoints=visit.place.endpoints())


@page("GET", "POST")
def new_endpoint(visit: Visit) -> HttpResponse:
    form = forms.NewEndpointForm(visit.request)
    if form.is_valid():
        with form.showing_refusals():
            fields = dict(form.cleaned_data)
            destination = check_url(fields.pop("url"))
            with visit.unit_of_work():
                endpoint, secret = endpoints.create_endpoint(
                    visit.place, destination, actor=visit.request.user.pk, **fields
                )
            return _show_secret(visit, endpoint, secret)
    return visit.show("form", form=form, heading="New endpoint", action="Add endpoint")


@page("GET")
def endpoint_log(visit: Visit) -> HttpResponse:
    state, before = (visit.request.GET.get(name, "") for name in ("state", "before"))
    with visit.unit_of_work():
        endpoint = visit.endpoint()
        log = deliveries_of(endpoint)
        log = log.filter(state=state) if state in Delivery.State.values else log
        log = log.filter(pk__lt=before) if before.isdecimal() and len(before) < 19 else log
        found = list(log[: PAGE + 1])
        return visit.show(
            "endpoint",
            endpoint=endpoint,
            deliveries=found[:PAGE],
            older=found[PAGE - 1].pk if len(found) > PAGE else None,
            states=Delivery.State.choices,
        )


@page("GET", "POST")
def edit_endpoint(visit: Visit) -> HttpResponse:
    with visit.unit_of_work():
        endpoint = visit.endpoint()
    form = forms.EditEndpointForm(visit.request, endpoint)
    if form.is_valid():
        with form.showing_refusals():
            url = form.cleaned_data["url"]
            destination = check_change(url, "" if endpoint.unsealable else endpoint.url)
    if form.is_valid():  # No lock was held while DNS answered, so merge again under one.
        with visit.unit_of_work():
            endpoint = visit.endpoint(lock=True)
            form = forms.EditEndpointForm(visit.request, endpoint)
            if form.is_valid():
                is_current = form.cleaned_data["url"] == url
                _save_changes(visit, endpoint, form, destination if is_current else None)
        if form.is_valid():
            return visit.done("saved")
    return visit.show("form", form=form, endpoint=endpoint, heading="Edit endpoint", action="Save")


def _save_changes(
    visit: Visit, endpoint: Endpoint, form: forms.EditEndpointForm, destination: Destination | None
) -> None:
    """A limit that the user left alone has its present value in the form."""
    with form.showing_refusals():
        endpoints.update_endpoint(
            endpoint,
            actor=visit.request.user.pk,
            destination=destination,
            events=form.changes.get("events"),
            limits=(form.cleaned_data["concurrency"], form.cleaned_data["rate_limit"]),
        )


@page("GET", "POST")
def rotate_secret(visit: Visit) -> HttpResponse:
    form = forms.RotationForm(visit.request)
    with visit.unit_of_work():
        endpoint, secret = visit.endpoint(), ""
        if form.is_valid():
            with form.showing_refusals():
                secret = endpoints.rotate_secret(endpoint, **form.cleaned_data)
    if secret:
        return _show_secret(visit, endpoint, secret)
    return visit.show(
        "form", form=form, endpoint=endpoint, heading="Rotate the secret", action="Rotate"
    )


@page("GET", "POST")
def recover(visit: Visit) -> HttpResponse:
    form = forms.RecoveryForm(visit.request)
    with visit.unit_of_work():
        endpoint = visit.endpoint()
        if form.is_valid():
            with form.showing_refusals():
                count = endpoints.recover(endpoint, **form.cleaned_data)
                return visit.done("recovered" if count else "nothing")
    heading = "Send again what failed or was missed"
    return visit.show("form", form=form, endpoint=endpoint, heading=heading, action="Recover")


@page("GET", "POST")
def delete_endpoint(visit: Visit) -> HttpResponse:
    with visit.unit_of_work():
        endpoint = visit.endpoint()
        if visit.request.method == "GET":
            return visit.show("delete", endpoint=endpoint)
        endpoints.delete_endpoint(endpoint)
    return redirect(visit.home)


@page("POST")
def switch(visit: Visit) -> HttpResponse:
    active = visit.request.POST.get("active") == "true"
    with visit.unit_of_work():
        endpoints.update_endpoint(visit.endpoint(), actor=visit.request.user.pk, active=active)
    return visit.done("enable" if active else "disable")


@page("POST")
def ping(visit: Visit) -> HttpResponse:
    try:
        with visit.unit_of_work():
            endpoints.ping(visit.endpoint(), actor=visit.request.user.pk)
    except ValidationError:
        return visit.done("refused")
    return visit.done("ping")


@page("GET", "POST")
def delivery(visit: Visit) -> HttpResponse:
    with visit.unit_of_work():
        found = visit.delivery()
        if visit.request.method == "POST":
            if found.endpoint.disabled:
                return visit.done("refused")
            endpoints.redeliver(found)
            return visit.done("redeliver", f"deliveries/{found.pk}/")
        return visit.show(
            "delivery",
            endpoint=found.endpoint,
            delivery=found,
            attempts=found.attempts.order_by("-pk")[:50],
            body=json.dumps(json.loads(bytes(found.message.body)), indent=2, ensure_ascii=False),
        )


def _show_secret(visit: Visit, endpoint: Endpoint, secret: str) -> HttpResponse:
    """Straight in the answer, so that it never rests in a session or a cookie."""
    standard = standard_form(secret)
    return visit.show("secret", endpoint=endpoint, secret=standard, was_typed=standard != secret)
