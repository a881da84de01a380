from contextlib import AbstractContextManager
from typing import Any

from django.contrib import admin
from django.db.models import QuerySet
from django.http import HttpRequest

from outbox import operations
from outbox.capabilities import OPERATE
from outbox.models import OutboxEvent, OutboxJob
from tenancy.admin import AllWorkspacesAdmin


class QueueAdmin(AllWorkspacesAdmin):
    actions = ["retry"]
    list_filter = ["state"]

    def tenancy_context(self, request: HttpRequest) -> AbstractContextManager[None]:
        return OPERATE()

    def has_add_permission(self, request: HttpRequest) -> bool:
        return False

    def has_change_permission(self, request: HttpRequest, obj: Any = None) -> bool:
        return False

    def has_delete_permission(self, request: HttpRequest, obj: Any = None) -> bool:
        return False

    def has_retry_permission(self, request: HttpRequest) -> bool:
        return super().has_change_permission(request)

    @admin.action(description="Retry now", permissions=["retry"])
    def retry(self, request: HttpRequest, rows: QuerySet[Any]) -> None:
        self.message_user(request, f"{operations.retry(rows)} will be retried now.")


@admin.register(OutboxEvent)
class EventAdmin(QueueAdmin):
    list_display = ["id", "type", "workspace", "state", "attempts", "last_error", "created_at"]


@admin.register(OutboxJob)
class JobAdmin(QueueAdmin):
    list_display = ["id", "name", "workspace", "state", "attempts", "last_error", "created_at"]
