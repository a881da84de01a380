"""Read a user's inbox, across all their workspaces."""

from typing import Any

from notifications.access import Reader, permitted
from notifications.models import OWN_INBOX, Notification


def threads(user: Any, limit: int = 50) -> list[Notification]:
    """Return the newest threads that the user may still see."""
    with OWN_INBOX(user):
        rows = list(Notification.objects.filter(user=user).order_by("-updated_at")[:limit])
    allowed = permitted({Reader(user.pk, row.workspace, row.scope) for row in rows})
    return [row for row in rows if Reader(user.pk, row.workspace, row.scope) in allowed]
