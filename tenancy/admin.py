"""The way in for Django admin, whose pages span tenants."""

from collections.abc import Callable
from contextlib import AbstractContextManager
from typing import TYPE_CHECKING, Any

from django.contrib import admin
from django.http import HttpRequest, HttpResponse
from django.template.response import SimpleTemplateResponse

from tenancy.maintenance import maintenance

__all__ = ["AllWorkspacesAdmin"]

if TYPE_CHECKING:
    ModelAdmin = admin.ModelAdmin[Any]
else:
    ModelAdmin = admin.ModelAdmin


class AllWorkspacesAdmin(ModelAdmin):
    """A ModelAdmin whose pages see every workspace. Each visit is logged.

    Use it for tenant models, and for global ones whose deletion cascades into them.
    """

    def tenancy_context(self, request: HttpRequest) -> AbstractContextManager[None]:
        """Override to run the pages with less: a capability, or one unit of work."""
        return maintenance(f"user {request.user.pk} in the admin of {self.opts.label}")

    def changelist_view(self, request: HttpRequest, *args: Any, **kwargs: Any) -> HttpResponse:
        return self.run_view(super().changelist_view, request, *args, **kwargs)

    def changeform_view(self, request: HttpRequest, *args: Any, **kwargs: Any) -> HttpResponse:
        return self.run_view(super().changeform_view, request, *args, **kwargs)

    def delete_view(self, request: HttpRequest, *args: Any, **kwargs: Any) -> HttpResponse:
        return self.run_view(super().delete_view, request, *args, **kwargs)

    def history_view(self, request: HttpRequest, *args: Any, **kwargs: Any) -> HttpResponse:
        return self.run_view(super().history_view, request, *args, **kwargs)

    def run_view(
        self, view: Callable[..., HttpResponse], request: HttpRequest, *args: Any, **kwargs: Any
    ) -> HttpResponse:
        """Call a view, and render its template, inside `tenancy_context`."""
        with self.tenancy_context(request):
            response = view(request, *args, **kwargs)
            if isinstance(response, SimpleTemplateResponse):
                response.render()
            return response
