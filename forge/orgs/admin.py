from django.contrib import admin

from forge.accounts.admin import AccountAdmin
from forge.orgs.models import Organization


@admin.register(Organization)
class OrganizationAdmin(AccountAdmin):
    list_display = ["login", "id", "created_at"]
