"""The lists and the detail pages of events and jobs."""

import json
from typing import Any

from django.contrib import admin, messages
from django.core.exceptions import PermissionDenied
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect
from django.template.loader import render_to_string
from django.utils import timezone
from django.utils.dateparse import parse_datetime
from django.utils.text import capfirst

from outbox._operations.criteria import view_of
from outbox._operations.explanations import Row, consumer_states, explain
from outbox._operations.workspace_names import labels_of
from outbox.admin import filters
from outbox.admin.actions import ELIGIBLE, ActingAdmin
from outbox.admin.links import links_for
from outbox.admin.listing import RowList
from outbox.models import OutboxEvent, OutboxJob

MOST_CAUSED = 100


class RowAdmin(ActingAdmin):
    change_list_template = "admin/outbox/row_list.html"
    list_display = ["id", "summary", "tenant", "created"]
    search_fields = ["scope"]
    search_help_text = "An id, or a scope."
    sortable_by = ()

    def get_changelist(self, request: HttpRequest, **kwargs: Any) -> type[RowList]:
        return RowList

    def get_search_results(self, request: HttpRequest, queryset: Any, search_term: str) -> Any:
        return queryset, False  # Criteria does this too.

    def changelist_view(self, request: HttpRequest, *args: Any, **kwargs: Any) -> HttpResponse:
        title = capfirst(self.opts.verbose_name_plural)
        return super().changelist_view(request, {"title": title, "may": self.may(request)})

    def condition(self, row: Row) -> str:
        view = view_of(row.state, running=row.worker_id is not None, failing=row.attempts > 0)
        return render_to_string(
            "admin/outbox/state.html", {"view": view, "words": view.replace("_", " ")}
        )

    @admin.display(description="what")
    def summary(self, row: Row) -> str:
        """In one column, so that the state and the error stay in view on a narrow screen."""
        context = {"row": row, "condition": self.condition(row), "url": self.url("change", row.pk)}
        return render_to_string("admin/outbox/summary.html", context)

    @admin.display(description="workspace")
    def tenant(self, row: Any) -> str:
        return str(row.workspace_label)

    @admin.display(description="created")
    def created(self, row: Row) -> str:
        return f"{timezone.localtime(row.created_at):%Y-%m-%d %H:%M:%S}"

    def change_view(
        self, request: HttpRequest, object_id: str, *args: Any, **kwargs: Any
    ) -> HttpResponse:
        if request.method == "POST" or not self.has_view_permission(request):
            raise PermissionDenied
        return self.run_view(self._detail, request, object_id)

    def _detail(self, request: HttpRequest, object_id: str) -> HttpResponse:
        row = self.get_object(request, object_id)
        if row is None:
            self.message_user(request, "That row has been pruned or discarded.", messages.WARNING)
            return redirect(self.url("changelist"))
        itself = self.get_queryset(request).filter(pk=row.pk)
        return self.page(
            request,
            "row",
            title=capfirst(f"{self.opts.verbose_name} {row.pk}: {row.name}"),
            row=row,
            workspace=labels_of([row.workspace])[row.workspace],
            condition=self.condition(row),
            explanation=explain(row),
            payload=json.dumps(row.payload, indent=2, ensure_ascii=False),
            errors=[error | {"at": parse_datetime(error["at"])} for error in reversed(row.errors)],
            may={
                verb: allowed and itself.filter(ELIGIBLE[verb]).exists()
                for verb, allowed in self.may(request).items()
            },
            **self.related(request, row),
        )

    def related(self, request: HttpRequest, row: Any) -> dict[str, Any]:
        raise NotImplementedError


@admin.register(OutboxEvent)
class EventAdmin(RowAdmin):
    list_filter = [
        filters.StateFilter,
        filters.CauseFilter,
        filters.WorkspaceFilter,
        filters.SinceFilter,
        filters.ConsumerFilter,
        filters.TypeFilter,
    ]

    def related(self, request: HttpRequest, row: OutboxEvent) -> dict[str, Any]:
        jobs = []
        if request.user.has_perm("outbox.view_outboxjob"):
            caused = OutboxJob.objects.using(row._state.db).filter(event_id=row.pk)
            jobs = sorted(caused[:MOST_CAUSED], key=lambda job: job.pk)
        links = links_for(jobs)
        return {
            "consumers": consumer_states(row),
            "caused": [(job, self.condition(job), links.get(job.pk)) for job in jobs],
            "caused_more": len(jobs) == MOST_CAUSED,
        }


@admin.register(OutboxJob)
class JobAdmin(RowAdmin):
    list_filter = [
        filters.StateFilter,
        filters.CauseFilter,
        filters.WorkspaceFilter,
        filters.SinceFilter,
        filters.JobNameFilter,
    ]

    def related(self, request: HttpRequest, row: OutboxJob) -> dict[str, Any]:
        return {"link": links_for([row]).get(row.pk)}
