"""Adding a pause pauses; deleting it resumes."""

from typing import Any

from django import forms
from django.contrib import admin, messages
from django.contrib.admin.models import DELETION
from django.db.models import QuerySet
from django.http import HttpRequest, HttpResponse

from outbox._operations.workspace_names import key_for
from outbox._queue import registry
from outbox._queue.needs import Need
from outbox.admin.base import OperatorAdmin
from outbox.models import Pause, Worker
from tenancy.transaction import current_database


class PauseForm(forms.ModelForm):  # type: ignore[type-arg]
    def clean(self) -> None:
        """A mistyped name would pause nothing, and say that it had."""
        kind, name = self.cleaned_data.get("kind"), self.cleaned_data.get("name")
        if not (kind and name):
            return
        if kind == Pause.Kind.WORKSPACE:
            try:
                name = self.cleaned_data["name"] = key_for(name)
            except ValueError as error:
                raise forms.ValidationError({"name": str(error)}) from None
        if Pause.objects.using(current_database()).filter(kind=kind, name=name).exists():
            raise forms.ValidationError(f"The {kind} {name} is already paused.")
        if kind == Pause.Kind.WORKSPACE:
            return
        known = set(registry.jobs if kind == Pause.Kind.JOB else registry.consumers)
        for worker in Worker.objects.using(current_database()):
            known |= {need.name for need in map(Need.parse, worker.handles) if need.kind == kind}
        if name not in known:
            self.add_error(
                "name", f"No {kind} is called that. Choose from: {', '.join(sorted(known))}."
            )


@admin.register(Pause)
class PauseAdmin(OperatorAdmin):
    form = PauseForm
    fields = ["kind", "name"]
    list_display = ["name", "kind", "created_at"]
    list_display_links = None
    actions = ["resume"]

    def has_view_permission(self, request: HttpRequest, obj: Any = None) -> bool:
        may_act = self.has_add_permission(request) or self.has_resume_permission(request)
        return may_act or super().has_view_permission(request, obj)

    def has_add_permission(self, request: HttpRequest) -> bool:
        return request.user.has_perm("outbox.pause_work")

    def has_resume_permission(self, request: HttpRequest) -> bool:
        return request.user.has_perm("outbox.resume_work")

    def changelist_view(self, request: HttpRequest, *args: Any, **kwargs: Any) -> HttpResponse:
        return super().changelist_view(request, {"title": "Pauses"})

    def save_model(self, request: HttpRequest, obj: Pause, form: Any, change: bool) -> None:
        obj.save(using=current_database())

    @admin.action(description="Resume", permissions=["resume"])
    def resume(self, request: HttpRequest, pauses: QuerySet[Pause]) -> None:
        for pause in pauses:
            self.log(request, DELETION, str(pause), "Resumed.", pause.pk)
            self.message_user(request, f"Resumed {pause}.", messages.SUCCESS)
            pause.delete()
