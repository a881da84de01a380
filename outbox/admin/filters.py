"""The lists' filters. They only draw the choices; `Criteria` does the filtering."""

from collections.abc import Iterator
from contextlib import suppress
from typing import Any

from django.contrib import admin
from django.contrib.admin.options import IncorrectLookupParameters
from django.db.models import QuerySet
from django.http import HttpRequest

from outbox._operations.criteria import VIEWS, Criteria, moment
from outbox._operations.workspace_names import key_for
from outbox._queue import registry

TEXT_FILTERS = ("state", "name", "consumer", "cause", "workspace")
ADMINS_OWN = ("q", "before", "e")


def criteria_of(request: HttpRequest) -> Criteria:
    given = {name: str(value).strip() for name, value in request.GET.items()}
    # Ignoring a mistyped filter would widen an action to every row.
    unknown = given.keys() - {*TEXT_FILTERS, "since", *ADMINS_OWN}
    if unknown or given.get("state", "") not in ("", *VIEWS) or "\0" in "".join(given.values()):
        raise IncorrectLookupParameters
    try:
        since = moment(given["since"]) if given.get("since") else None
    except ValueError as error:
        raise IncorrectLookupParameters from error
    text = {key: given.get(key, "") for key in TEXT_FILTERS}
    with suppress(ValueError):  # It then matches nothing.
        text["workspace"] = key_for(text["workspace"])
    return Criteria(**text, since=since, search=given.get("q", "").removeprefix("#"))


class Choice(admin.SimpleListFilter):
    def options(self) -> dict[str, str]:
        return {}

    def lookups(self, request: HttpRequest, model_admin: Any) -> list[tuple[str, str]]:
        options = self.options()
        if chosen := self.value():
            options.setdefault(chosen, chosen)
        return list(options.items())

    def queryset(self, request: HttpRequest, queryset: QuerySet[Any]) -> QuerySet[Any]:
        return queryset


class StateFilter(Choice):
    title = parameter_name = "state"

    def options(self) -> dict[str, str]:
        return {view: view.replace("_", " ").capitalize() for view in VIEWS}


class TypeFilter(Choice):
    title, parameter_name = "type", "name"

    def options(self) -> dict[str, str]:
        return {name: name for name in sorted(registry.event_types)}


class JobNameFilter(Choice):
    title = parameter_name = "name"

    def options(self) -> dict[str, str]:
        return {name: name for name in sorted(registry.jobs)}


class ConsumerFilter(Choice):
    title = parameter_name = "consumer"

    def options(self) -> dict[str, str]:
        return {name: name for name in sorted(registry.consumers)}


class CauseFilter(Choice):
    """Shown only when the overview has linked to one cause."""

    title = parameter_name = "cause"


class SinceFilter(Choice):
    title, parameter_name = "time", "since"

    def options(self) -> dict[str, str]:
        return {"10m": "Last 10 minutes", "1h": "Last hour", "1d": "Last day", "7d": "Last 7 days"}


class WorkspaceFilter(Choice):
    """A text box, since there may be millions."""

    title = parameter_name = "workspace"
    template = "admin/outbox/text_filter.html"

    def has_output(self) -> bool:
        return True

    def choices(self, changelist: Any) -> Iterator[Any]:
        yield {name: value for name, value in changelist.params.items() if name != "workspace"}
