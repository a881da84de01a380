from typing import Any

from django.db.models import QuerySet
from django.http import HttpRequest

from forge.accounts.models import Account
from outbox.models import OutboxJob
from tenancy.admin import AllWorkspacesAdmin
from tenancy.maintenance import erase_workspace
from tenancy.workspaces import DEFAULT_WORKSPACE


class AccountAdmin(AllWorkspacesAdmin):
    search_fields = ["login"]
    readonly_fields = ["login"]

    def has_add_permission(self, request: HttpRequest) -> bool:
        return False

    def delete_model(self, request: HttpRequest, obj: Account) -> None:
        # The files of a repository that has just been deleted must still be removed.
        removals = OutboxJob.objects.filter(workspace=obj.pk, name="forge.remove_files")
        removals.update(workspace=DEFAULT_WORKSPACE)
        erase_workspace(obj)
        obj.delete()

    def delete_queryset(self, request: HttpRequest, queryset: QuerySet[Any]) -> None:
        for account in queryset:
            self.delete_model(request, account)
