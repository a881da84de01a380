"""Retry and discard: one row, a selection, or everything that matches the list's filters."""

import re
from typing import Any

from django.contrib import admin, messages
from django.contrib.admin.helpers import ACTION_CHECKBOX_NAME
from django.contrib.admin.models import CHANGE, DELETION
from django.contrib.admin.options import IncorrectLookupParameters
from django.core.exceptions import BadRequest, PermissionDenied
from django.db.models import QuerySet
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect
from django.urls import URLPattern, re_path

from outbox._operations import actions
from outbox._operations.criteria import DISCARDABLE, RETRYABLE, Criteria
from outbox.admin.base import OperatorAdmin
from outbox.admin.filters import criteria_of

ELIGIBLE = {"retry": RETRYABLE, "discard": DISCARDABLE}
NOTHING_TO_DO = {
    "retry": "Nothing to retry: only rows that have failed, and are not running, can be.",
    "discard": "Nothing to discard: running and processed rows cannot be.",
}
MOST_COUNTED = 100_000


class ActingAdmin(OperatorAdmin):
    actions = ["retry", "discard"]

    def may(self, request: HttpRequest) -> dict[str, bool]:
        model = self.opts.model_name
        return {verb: request.user.has_perm(f"outbox.{verb}_{model}") for verb in ELIGIBLE}

    def has_retry_permission(self, request: HttpRequest) -> bool:
        return self.may(request)["retry"]

    def has_discard_permission(self, request: HttpRequest) -> bool:
        return self.may(request)["discard"]

    @admin.action(description="Retry now", permissions=["retry"])
    def retry(self, request: HttpRequest, rows: QuerySet[Any]) -> None:
        self._act(request, "retry", _ids(",".join(request.POST.getlist(ACTION_CHECKBOX_NAME))))

    @admin.action(description="Discard…", permissions=["discard"])
    def discard(self, request: HttpRequest, rows: QuerySet[Any]) -> HttpResponse:
        ids = ",".join(request.POST.getlist(ACTION_CHECKBOX_NAME))
        return redirect(f"{self.url('act', 'discard')}?ids={ids}")

    def get_urls(self) -> list[URLPattern]:
        def act(request: HttpRequest, verb: str) -> HttpResponse:
            return self.run_view(self._confirm_and_act, request, verb)

        name = f"outbox_{self.opts.model_name}_act"
        view = self.admin_site.admin_view(act)
        return [re_path(r"^(retry|discard)/$", view, name=name), *super().get_urls()]

    def _confirm_and_act(self, request: HttpRequest, verb: str) -> HttpResponse:
        if not (self.has_view_permission(request) and self.may(request)[verb]):
            raise PermissionDenied
        ids = _ids(request.GET["ids"]) if "ids" in request.GET else None
        if request.method == "POST":
            self._act(request, verb, ids)
            if ids and len(ids) == 1 and verb == "retry":
                return redirect(self.url("change", ids[0]))
            filters = "" if ids else request.GET.urlencode()
            return redirect(f"{self.url('changelist')}?{filters}")
        count = self._rows(request, ids).filter(ELIGIBLE[verb])[: MOST_COUNTED + 1].count()
        return self.page(
            request,
            "confirm",
            title=f"{verb.title()} {self.opts.verbose_name_plural}",
            verb=verb,
            count=count,
            is_unfiltered=ids is None and criteria_of(request) == Criteria(),
            count_text=f"more than {MOST_COUNTED:,}" if count > MOST_COUNTED else f"{count:,}",
            nothing_to_do=NOTHING_TO_DO[verb],
        )

    def _rows(self, request: HttpRequest, ids: list[int] | None) -> QuerySet[Any]:
        rows = self.get_queryset(request)
        try:
            return criteria_of(request).apply(rows) if ids is None else rows.filter(pk__in=ids)
        except IncorrectLookupParameters:
            raise BadRequest("These are not filters of the list.") from None

    def _act(self, request: HttpRequest, verb: str, ids: list[int] | None) -> None:
        rows = self._rows(request, ids)
        flag, done = (CHANGE, "Retried") if verb == "retry" else (DELETION, "Discarded")
        chosen = list(rows.filter(ELIGIBLE[verb]).select_for_update()) if ids else []
        count = getattr(actions, verb)(rows)
        if not count:
            self.message_user(request, NOTHING_TO_DO[verb], messages.WARNING)
            return
        noun = self.opts.verbose_name if count == 1 else self.opts.verbose_name_plural
        summary = f"{done} {count:,} {noun}"
        for row in chosen:
            self.log(request, flag, str(row), f"{done}.", row.pk)
        if not ids:
            self.log(
                request, flag, summary, f"{summary} matching: {request.GET.urlencode() or 'all'}"
            )
        self.message_user(request, f"{summary}.", messages.SUCCESS)


def _ids(text: str) -> list[int]:
    if not re.fullmatch(r"\d{1,18}(,\d{1,18})*", text):
        raise BadRequest("Expected a list of ids.")
    return [int(pk) for pk in text.split(",")]
