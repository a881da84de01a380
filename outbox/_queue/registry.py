"""Everything that the installed apps have declared, by name."""

import re
from typing import TYPE_CHECKING, Generic, TypeVar

from django.core.exceptions import ImproperlyConfigured

if TYPE_CHECKING:
    from outbox.consumers import Consumer
    from outbox.events import Event
    from outbox.housekeeping import Chore
    from outbox.jobs import Job

T = TypeVar("T")

VALID_NAME = re.compile(r"[\w.:-]{1,200}")


class Registry(dict[str, T], Generic[T]):
    def __init__(self, kind: str) -> None:
        self.kind = kind

    def add(self, name: str, item: T) -> None:
        if not VALID_NAME.fullmatch(name):
            raise ImproperlyConfigured(
                f"The {self.kind} {name!r} needs a name of letters, digits and . : _ - only."
            )
        if name in self:
            raise ImproperlyConfigured(
                f"The {self.kind} {name!r} is declared twice, as {self[name]!r} and as {item!r}. "
                "Rename one."
            )
        self[name] = item


event_types: "Registry[type[Event]]" = Registry("event type")
consumers: "Registry[Consumer]" = Registry("consumer")
jobs: "Registry[Job[...]]" = Registry("job")
chores: "Registry[Chore]" = Registry("chore")
retired: set[tuple[str, str]] = set()  # (consumer, event type)


def consumers_of(event_type: str) -> "list[Consumer]":
    """Return the consumers of a type, in the order in which they were declared."""
    return [consumer for consumer in consumers.values() if event_type in consumer.types]
