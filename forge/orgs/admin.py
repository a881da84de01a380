from typing import Any

from django.contrib import admin
from django.http import HttpRequest

from forge.accounts.admin import AccountAdmin
from forge.accounts.models import User
from forge.orgs.models import Membership, Organization


@admin.register(Organization)
class OrganizationAdmin(AccountAdmin):
    list_display = ["login", "id", "created_at"]


@admin.register(User)
class UserAdmin(AccountAdmin):
    list_display = ["login", "id", "email", "is_active", "is_staff"]
    fields = [
        "login",
        "email",
        "is_active",
        "is_staff",
        "is_superuser",
        "groups",
        "user_permissions",
    ]
    filter_horizontal = ["groups", "user_permissions"]

    def get_deleted_objects(self, objs: Any, request: HttpRequest) -> Any:
        *summary, protected = super().get_deleted_objects(objs, request)
        owners = Membership.objects.filter(role=Membership.Role.OWNER)
        orphaned = Organization.objects.filter(
            pk__in=owners.filter(user__in=objs).values("workspace")
        )
        orphaned = orphaned.exclude(pk__in=owners.exclude(user__in=objs).values("workspace"))
        return *summary, [*protected, *(f"{each}, which would have no owner" for each in orphaned)]
