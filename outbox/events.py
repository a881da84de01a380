"""Declare events, and publish them in the transaction of their change."""

from collections.abc import Callable, Iterable
from typing import Any, ClassVar, TypeVar

from pydantic import BaseModel, TypeAdapter

from outbox._queue import registry
from outbox._queue.actors import actor_key
from outbox._queue.inserts import destination, insert, optional_key
from outbox._queue.payloads import STRICT, Codec, stored
from tenancy.workspaces import Keyed, key_of

__all__ = ["Event", "publish", "publish_many"]

E = TypeVar("E", bound="Event")


class Event(BaseModel):
    """A fact about a change. Subclass it with `type="noun.verb"`, and a field for each id.

    A subclass without a type is a base for others, and cannot be published.
    """

    model_config = STRICT | {"frozen": True}

    event_type: ClassVar[str] = ""
    _codec: ClassVar[Codec[Any]]

    def __init_subclass__(cls, type: str = "", **kwargs: Any) -> None:
        super().__init_subclass__(**kwargs)

    @classmethod
    def __pydantic_init_subclass__(cls, type: str = "", **kwargs: Any) -> None:
        cls.event_type = type
        if type:
            registry.event_types.add(type, cls)
            # During a rolling deploy, a newer publisher may send fields that this class lacks.
            cls._codec = Codec(f"The payload of {type}", TypeAdapter(cls), "ignore")


def publish(
    event: Event,
    *,
    actor: Keyed | None = None,
    scope: Keyed | None = None,
    workspace: Keyed | None = None,
    deduplication_key: Keyed | None = None,
    using: str | None = None,
) -> int:
    """Write the event in the open transaction, so that it exists exactly if the change does.

    `actor` is the user who caused it, and `scope` the thing that it happened in. `workspace` is
    needed where the unit of work holds several. Returns the event's id. If the workspace has had an
    event of this type with this `deduplication_key`, it writes nothing and returns that one's id.
    """
    [event_id] = publish_many(
        [event],
        actor=actor,
        scope=scope,
        workspace=workspace,
        deduplication_key=lambda event: deduplication_key,
        using=using,
    )
    return event_id


def publish_many(
    events: Iterable[E],
    *,
    actor: Keyed | None = None,
    scope: Keyed | None = None,
    workspace: Keyed | None = None,
    deduplication_key: Callable[[E], Keyed | None] = lambda event: None,
    using: str | None = None,
) -> list[int]:
    """Like `publish`, in one statement. If one event is unfit, none is written.

    `deduplication_key` is a function that returns each event's key.
    """
    if not callable(deduplication_key):
        raise TypeError(
            "publish_many takes a function that returns each event's deduplication_key."
        )
    database, workspace_key = destination(workspace, using)
    shared = {
        "workspace": workspace_key,
        "actor_id": "" if actor is None else actor_key(actor),
        "scope": "" if scope is None else key_of(scope),
    }
    rows = [shared | _as_row(event, deduplication_key) for event in events]
    return insert("events", rows, database)


def _as_row(event: E, deduplication_key: Callable[[E], Keyed | None]) -> dict[str, Any]:
    if not isinstance(event, Event) or not event.event_type:
        raise TypeError(
            f"Cannot publish a {type(event).__name__}. "
            'Pass an instance of a class such as `NoteAdded(Event, type="note.added")`.'
        )
    return {
        "type": event.event_type,
        "deduplication_key": optional_key(deduplication_key(event)),
        **stored(event._codec.encode(event)),
        "consumers": [consumer.name for consumer in registry.consumers_of(event.event_type)],
    }
