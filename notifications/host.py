"""What `notifications` asks of the project that uses it. Name a subclass in NOTIFICATIONS_HOST."""

from abc import ABC, abstractmethod
from collections.abc import Collection, Sequence
from typing import Any, NamedTuple

from django.conf import settings
from django.utils.module_loading import import_string

from notifications.models import Message, Notification
from tenancy.transaction import current_database


class Reader(NamedTuple):
    """A user who is about to be shown something from a scope."""

    user_id: Any
    workspace: str
    scope: str


class Host(ABC):
    @abstractmethod
    def site_url(self) -> str:
        """Return the site's address, such as https://example.com, for links in mail."""

    @abstractmethod
    def permitted(self, readers: Collection[Reader]) -> Collection[Reader]:
        """Return those who may see their scope now.

        It is asked at fan-out, before each mail, and on each read of an inbox. An inbox spans
        workspaces, so read tenant data through a capability.
        """

    def databases(self, user: Any) -> Sequence[str]:
        """Return the aliases that hold the user's workspaces, if tenants are split over several."""
        return [current_database()]

    def existing(self, messages: Collection[Message]) -> Collection[Message]:
        """Return those whose `item` is still there. It runs in their workspaces."""
        return messages

    def refresh(self, threads: Sequence[Notification]) -> None:  # noqa: B027
        """Bring the `place` and `url` of threads that are about to be shown up to date.

        As in `permitted`, read tenant data through a capability.
        """


def host() -> Host:
    chosen: type[Host] = import_string(settings.NOTIFICATIONS_HOST)
    return chosen()


def permitted(readers: Collection[Reader]) -> set[Reader]:
    return set(host().permitted(readers)) if readers else set()
