"""Create and change endpoints. Call these inside a unit of work."""

import re
from collections.abc import Sequence

from django.core.exceptions import ValidationError

from tenancy.workspaces import Keyed, key_of
from webhooks import signing
from webhooks.destinations import Destination
from webhooks.models import Endpoint
from webhooks.sealing import seal

MAX_PATTERNS = 100
MAX_SECRET_LENGTH = 256


def create_endpoint(
    *,
    workspace: Keyed,
    destination: Destination,
    scope: Keyed | None = None,
    events: Sequence[str] = ("*",),
    secret: str = "",
    active: bool = True,
) -> tuple[Endpoint, str]:
    """Return the endpoint and its secret, which is generated if none is given. Show it once."""
    secret = _checked_secret(secret) if secret else signing.new_secret()
    endpoint = Endpoint.objects.create(
        workspace=key_of(workspace),
        scope="" if scope is None else key_of(scope),
        events=_checked_patterns(events),
        active=active,
        url=destination.masked,
        sealed_url=seal(destination.url),
        sealed_secret=seal(secret),
    )
    return endpoint, secret


def update_endpoint(endpoint: Endpoint, *, destination: Destination) -> None:
    endpoint.url, endpoint.sealed_url = destination.masked, seal(destination.url)
    endpoint.save(update_fields=["url", "sealed_url"])


def _checked_patterns(events: Sequence[str]) -> list[str]:
    patterns = list(dict.fromkeys(event.strip() for event in events))
    if not 0 < len(patterns) <= MAX_PATTERNS:
        raise ValidationError({"events": f"Choose from 1 to {MAX_PATTERNS} events."})
    for pattern in patterns:
        if not re.fullmatch(r"[\w.:*-]{1,200}", pattern):
            raise ValidationError({"events": f"{pattern[:50]!r} is not the name of an event."})
    return patterns


def _checked_secret(secret: str) -> str:
    if len(secret) > MAX_SECRET_LENGTH or not secret.isprintable():
        message = f"A secret is at most {MAX_SECRET_LENGTH} printable characters."
        raise ValidationError({"secret": message})
    try:
        usable = bool(signing.key_of(secret))
    except ValueError:
        usable = False
    if not usable:
        raise ValidationError({"secret": f"What follows {signing.PREFIX} must be base64."})
    return secret
