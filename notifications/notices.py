from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

from notifications.host import Reader
from notifications.models import Message, Reason
from outbox.consumers import Envelope


@dataclass(frozen=True, kw_only=True)
class Notice:
    """What to tell people about one event, in that event's workspace and scope."""

    event: Envelope[Any]
    thread: str  # Names the subject within the scope, for good.
    title: str
    url: str  # Absolute.
    text: str
    html: str = ""  # Trusted: escape what users wrote.
    place: str = ""  # What the scope is called.
    sender: str = ""
    item: str = ""  # What `Host.existing` checks before each mail is sent.

    # By user key. They are subscribed, unless they have muted the thread.
    participants: Mapping[Any, Reason] = field(default_factory=dict)
    # Those whom this very event concerns, its actor included. They are subscribed even so.
    addressed: Mapping[Any, Reason] = field(default_factory=dict)
    to_subscribers: bool = True  # False tells only the addressed.

    @cached_property
    def key(self) -> tuple[str, str, str]:
        return self.event.workspace, self.event.scope, self.thread

    def reader(self, user_id: Any) -> Reader:
        return Reader(user_id, self.event.workspace, self.event.scope)

    def as_message(self) -> Message:
        event = self.event
        wording = ("thread", "item", "sender", "place", "title", "url", "text", "html")
        return Message(
            id=event.derive_id(self.thread),
            workspace=event.workspace,
            scope=event.scope,
            event_id=event.id,
            created_at=event.created_at,
            **{name: getattr(self, name) for name in wording},
        )
