from typing import Any

from django.contrib import admin
from django.core.exceptions import PermissionDenied
from django.http import HttpRequest, HttpResponse
from django.urls import URLPattern, path

from outbox._operations.status import outbox_databases, status
from outbox.admin.base import SESSION_KEY, OperatorAdmin, chosen_database
from outbox.admin.chart import charts
from outbox.models import Overview


@admin.register(Overview)
class OverviewAdmin(OperatorAdmin):
    def has_view_permission(self, request: HttpRequest, obj: Any = None) -> bool:
        return request.user.has_perms(["outbox.view_outboxevent", "outbox.view_outboxjob"])

    def get_urls(self) -> list[URLPattern]:
        view = self.admin_site.admin_view(self.overview)
        return [path("", view, name="outbox_overview_changelist")]

    def overview(self, request: HttpRequest) -> HttpResponse:
        if not self.has_view_permission(request):
            raise PermissionDenied
        if request.GET.get("database") in outbox_databases():
            request.session[SESSION_KEY] = request.GET["database"]
        found = status(chosen_database(request))
        series = charts(found.database)
        return self.page(
            request,
            "overview",
            title="Outbox overview",
            status=found,
            queues=[(noun, queue, series[noun]) for noun, queue in found.queues.items()],
            databases=outbox_databases(),
        )
