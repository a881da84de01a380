from typing import TYPE_CHECKING, Any

from django import forms
from django.contrib import admin
from django.contrib.auth import admin as auth_admin
from django.contrib.auth.models import Group
from django.db.models import Model, QuerySet
from django.http import HttpRequest

from forge import rows
from forge.accounts.models import Account
from outbox.forms import RECORD, EditForm
from outbox.models import OutboxJob
from tenancy.admin import AllWorkspacesAdmin
from tenancy.maintenance import erase_workspace
from tenancy.workspaces import DEFAULT_WORKSPACE

if TYPE_CHECKING:
    ModelAdmin = admin.ModelAdmin[Any]
    ModelForm = forms.ModelForm[Any]
else:
    ModelAdmin = admin.ModelAdmin
    ModelForm = forms.ModelForm


class EditModelForm(EditForm, ModelForm):
    pass


class EditAdmin(ModelAdmin):
    """Writes only what was changed, so that a stale page gives back no rights that were taken."""

    form: Any = EditModelForm

    def get_object(self, request: HttpRequest, *args: Any, **kwargs: Any) -> Any:
        found = super().get_object(request, *args, **kwargs)
        if found is not None and request.method == "POST":
            rows.lock(found)
        return found

    def get_fields(self, request: HttpRequest, obj: Model | None = None) -> list[Any]:
        fields = [name for name in super().get_fields(request, obj) if name != RECORD]
        is_editable = obj is None or self.has_change_permission(request, obj)
        return [*fields, RECORD] if is_editable else fields

    def save_model(self, request: HttpRequest, obj: Model, form: Any, change: bool) -> None:
        columns = {field.name for field in obj._meta.concrete_fields}
        obj.save(update_fields=columns.intersection(form.changed_data) if change else None)


admin.site.unregister(Group)


@admin.register(Group)
class GroupAdmin(EditAdmin, auth_admin.GroupAdmin):
    pass


class AccountAdmin(EditAdmin, AllWorkspacesAdmin):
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
