"""What `webhooks` asks of the project that uses it. Name a subclass in WEBHOOKS_HOST."""

from collections.abc import Collection, Sequence
from typing import Any, NamedTuple

from django.conf import settings
from django.db.models import QuerySet
from django.http import HttpRequest
from django.utils.module_loading import import_string

from tenancy.workspaces import Keyed, key_of
from webhooks.models import Delivery, Endpoint


class Place(NamedTuple):
    """Where endpoints belong: a workspace, or one scope in it."""

    workspace: Keyed
    scope: Keyed | None = None
    database: str | None = None  # For the pages, if tenants are split over several.

    @property
    def keys(self) -> dict[str, str]:
        scope = "" if self.scope is None else key_of(self.scope)
        return {"workspace": key_of(self.workspace), "scope": scope}

    def endpoints(self) -> QuerySet[Endpoint]:
        return Endpoint.objects.filter(**self.keys).order_by("pk")


class Host:
    def place_for(self, request: HttpRequest, **url_arguments: Any) -> Place | None:
        """Return the place whose endpoints this request may manage. None answers 404."""
        return None

    def event_names(self) -> Sequence[str]:
        """Return the names that the pages offer, and check filters against."""
        return ()

    def hold(self, place: Place) -> None:
        """Keep its scope from being moved or deleted while an endpoint is added there."""

    def have_lost_access(self, endpoints: Collection[Endpoint]) -> Collection[Endpoint]:
        """Return those whose `creator_id` may no longer see their place. They get disabled."""
        return ()

    def extra_headers(self, delivery: Delivery, body: bytes, secret: str) -> dict[str, str]:
        return {}

    def ping_body(self, endpoint: Endpoint, actor: Any) -> object:
        return {"type": "ping", "endpoint_id": endpoint.pk}


def host() -> Host:
    chosen: type[Host] = import_string(getattr(settings, "WEBHOOKS_HOST", f"{__name__}.Host"))
    return chosen()
