"""What the pages' views share."""

from collections.abc import Callable, Iterable
from functools import wraps
from typing import Any

from django import forms
from django.contrib.auth.decorators import login_required
from django.core.paginator import Page, Paginator
from django.db.models import Model
from django.http import HttpRequest, HttpResponse
from django.shortcuts import render
from django.views.decorators.http import require_http_methods

from forge import rows
from forge.errors import Forbidden
from forge.issues.triage import Mode
from forge.repos.permissions import hold
from forge.request import ForgeRequest
from outbox.forms import EditForm, ServiceForm

View = Callable[..., HttpResponse]


def page(*methods: str, login: bool = True) -> Callable[[View], View]:
    """Views are spared <owner> and <repo>, which the resolver has put on the request."""

    def decorate(view: View) -> View:
        @wraps(view)
        def without_place(
            request: HttpRequest, owner: str = "", repo: str = "", **ids: Any
        ) -> HttpResponse:
            return view(request, **ids)

        allowed = [*methods, "HEAD"] if "GET" in methods else list(methods)
        return require_http_methods(allowed)(
            login_required(without_place) if login else without_place
        )

    return decorate


def offer_only_if(allowed: bool) -> None:
    """The services decide. This only keeps a form from those who could not submit it."""
    if not allowed:
        raise Forbidden


def lock_if_saving(request: ForgeRequest, row: Model) -> None:
    """Call it before building an `EditForm`, so that nobody writes between its check and ours."""
    if request.method == "POST":
        hold(request.repository)  # First, as in the services, or a transfer could deadlock.
        rows.lock(row)


def one_page_of(request: HttpRequest, found: Any, size: int = 30) -> Page[Any]:
    return Paginator(found, size).get_page(request.GET.get("page"))


def confirmation(request: ForgeRequest, heading: str, warning: str, action: str) -> HttpResponse:
    context = {"heading": heading, "warning": warning, "action": action, "dangerous": True}
    return render(request, "forge/form.html", context)


class Form(ServiceForm):
    def offer(self, field: str, names: Iterable[str]) -> None:
        choices = [(name, name) for name in dict.fromkeys(names)]
        self.fields[field].choices = choices  # type: ignore[attr-defined]

    def show(self, template: str = "forge/form.html", **context: Any) -> HttpResponse:
        status = 422 if self.errors else 200
        return render(self.request, template, {"form": self, **context}, status=status)


def set_changes(form: EditForm, field: str) -> list[tuple[Mode, list[str]]]:
    """Removals come first, so that a set that is full can have one name swapped for another."""
    steps: dict[Mode, list[str]] = {"remove": form.removed(field), "add": form.added(field)}
    return [(mode, names) for mode, names in steps.items() if names]


def markdown_field(label: str, *, required: bool = False) -> forms.CharField:
    widget = forms.Textarea(
        {"rows": 7, "placeholder": "Markdown works here. @name tells that person."}
    )
    return forms.CharField(label=label, required=required, strip=False, widget=widget)
