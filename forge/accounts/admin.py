from typing import Any

from django.db.models import QuerySet
from django.http import HttpRequest

from forge.accounts.models import Account
from tenancy.admin import AllWorkspacesAdmin
from tenancy.maintenance import erase_workspace


class AccountAdmin(AllWorkspacesAdmin):
    search_fields = ["login"]
    readonly_fields = ["login"]

    def has_add_permission(self, request: HttpRequest) -> bool:
        return False

    def delete_model(self, request: HttpRequest, obj: Account) -> None:
        erase_workspace(obj)
        obj.delete()

    def delete_queryset(self, request: HttpRequest, queryset: QuerySet[Any]) -> None:
        for account in queryset:
            self.delete_model(request, account)
