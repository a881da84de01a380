from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, cast

from django.contrib import admin
from django.contrib.admin.models import LogEntry
from django.contrib.admin.options import get_content_type_for_model
from django.db.models import QuerySet
from django.http import HttpRequest
from django.template.response import TemplateResponse
from django.urls import reverse

from outbox._operations.status import outbox_databases
from outbox.capabilities import OPERATE
from tenancy.admin import AllWorkspacesAdmin
from tenancy.transaction import use_database

SESSION_KEY = "outbox_database"


def chosen_database(request: HttpRequest) -> str:
    """Each database has its own outbox. The overview switches between them."""
    databases, chosen = outbox_databases(), request.session.get(SESSION_KEY)
    return chosen if chosen in databases else databases[0]


class OperatorAdmin(AllWorkspacesAdmin):
    """Read-only pages that see what the OPERATE capability does, and no other tenant data."""

    show_facets = admin.ShowFacets.NEVER
    show_full_result_count = False

    class Media:
        css = {"all": ["outbox/admin.css"]}

    @contextmanager
    def tenancy_context(self, request: HttpRequest) -> Iterator[None]:
        with use_database(chosen_database(request)), OPERATE(tuning={"jit": "off"}):
            yield

    def get_queryset(self, request: HttpRequest) -> QuerySet[Any]:
        return super().get_queryset(request).using(chosen_database(request))

    def has_add_permission(self, request: HttpRequest) -> bool:
        return False

    def has_change_permission(self, request: HttpRequest, obj: Any = None) -> bool:
        return False

    def has_delete_permission(self, request: HttpRequest, obj: Any = None) -> bool:
        return False

    def url(self, view: str, *args: object) -> str:
        name = f"admin:{self.opts.app_label}_{self.opts.model_name}_{view}"
        return reverse(name, args=args, current_app=self.admin_site.name)

    def page(self, request: HttpRequest, template: str, **context: Any) -> TemplateResponse:
        request.current_app = self.admin_site.name
        context |= self.admin_site.each_context(request) | {"opts": self.opts, "media": self.media}
        return TemplateResponse(request, f"admin/outbox/{template}.html", context)

    def log(
        self, request: HttpRequest, flag: int, subject: str, message: str, pk: int | None = None
    ) -> None:
        LogEntry.objects.create(
            user=cast(Any, request.user),
            content_type=get_content_type_for_model(self.model),
            object_id=pk,
            object_repr=subject[:200],
            action_flag=flag,
            change_message=message,
        )
