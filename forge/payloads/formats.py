"""URLs and times, as GitHub writes them."""

from datetime import UTC, datetime

from django.conf import settings


def site_url(path: str) -> str:
    return f"{settings.SITE_URL}{path}"


def api_url(path: str) -> str:
    return f"{settings.SITE_URL}/api/v3{path}"


def timestamp(moment: datetime) -> str:
    return moment.astimezone(UTC).strftime("%Y-%m-%dT%H:%M:%SZ")
