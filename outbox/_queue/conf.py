"""The outbox's settings, with their defaults."""

from datetime import timedelta

from django.conf import settings

from outbox._queue.retries import as_seconds


def retention_seconds() -> float:
    """How long processed rows are kept. Zero deletes each one as it succeeds."""
    return as_seconds(getattr(settings, "OUTBOX_RETENTION", timedelta(days=7)))


def lease_seconds() -> float:
    """How long a worker may go unheard before others take its rows."""
    return as_seconds(getattr(settings, "OUTBOX_LEASE", 20))


def job_connections() -> int:
    """How many connections to each database the jobs of one process share."""
    return int(getattr(settings, "OUTBOX_JOB_CONNECTIONS", 10))


def listen_url(database: str) -> str | None:
    """A direct connection for LISTEN, where the database's own goes through a pooler."""
    urls: dict[str, str] = getattr(settings, "OUTBOX_LISTEN_URLS", {})
    return urls.get(database)


def wakeups_enabled() -> bool:
    return bool(getattr(settings, "OUTBOX_WAKEUPS", True))


def metrics_token() -> str:
    return str(getattr(settings, "OUTBOX_METRICS_TOKEN", None) or "")
