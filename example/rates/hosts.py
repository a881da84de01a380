"""This project's answers to what the libraries ask: who may enter, see and manage what."""

from collections.abc import Collection, Sequence
from typing import Any

from django.conf import settings
from django.http import HttpRequest
from django.shortcuts import get_object_or_404

import notifications.host
import webhooks.host
from notifications.host import Reader
from rates.models import Workspace
from webhooks.host import Place


def resolve(request: HttpRequest) -> Workspace | None:
    assert request.resolver_match
    key = request.resolver_match.kwargs.get("workspace")
    return _workspace_of(request, key) if key else None


def _workspace_of(request: HttpRequest, key: object) -> Workspace:
    return get_object_or_404(Workspace, pk=key, members__in=[request.user.pk])


class NotificationHost(notifications.host.Host):
    def site_url(self) -> str:
        return settings.SITE_URL

    def permitted(self, readers: Collection[Reader]) -> list[Reader]:
        theirs = Workspace.objects.filter(members__in={reader.user_id for reader in readers})
        pairs = {(str(key), user) for key, user in theirs.values_list("pk", "members")}
        return [reader for reader in readers if (reader.workspace, reader.user_id) in pairs]


class WebhookHost(webhooks.host.Host):
    def place_for(self, request: HttpRequest, **url_arguments: Any) -> Place:
        return Place(_workspace_of(request, url_arguments["workspace"]))

    def event_names(self) -> Sequence[str]:
        return ["rate.changed"]
