"""Declare what happens in the database after an event."""

import inspect
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from datetime import datetime
from typing import Any, Generic, NamedTuple, TypeVar, overload
from uuid import NAMESPACE_OID, UUID, uuid5

from django.core.exceptions import ImproperlyConfigured

from outbox._queue import registry
from outbox.events import Event

__all__ = ["Consumer", "Envelope", "batch_consumer", "consumer", "retire_consumer"]

E = TypeVar("E", bound=Event)
E_co = TypeVar("E_co", bound=Event, covariant=True)
F = TypeVar("F", bound=Callable[..., None])

DEFAULT_TIMEOUT = 30.0


class Envelope(NamedTuple, Generic[E_co]):
    """An event as a consumer receives it."""

    id: int
    workspace: str
    actor_id: Any  # Equal to the user's `pk`, or None.
    scope: str
    created_at: datetime
    payload: E_co

    def derive_id(self, purpose: str) -> UUID:
        """Return an id that is the same each time that this event is consumed for this purpose."""
        return uuid5(NAMESPACE_OID, f"{self.id} {self.created_at.timestamp()} {purpose}")


Handler = Callable[[Envelope[E]], None]
BatchHandler = Callable[[Sequence[Envelope[E]]], None]


@dataclass(frozen=True, eq=False)
class Consumer:
    name: str = field(repr=False)
    types: frozenset[str] = field(repr=False)
    function: Callable[[Any], None]
    batched: bool = field(default=False, repr=False)
    timeout: float = field(default=DEFAULT_TIMEOUT, repr=False)


@overload
def consumer(
    event: type[E], /, *, name: str, timeout: float = ...
) -> Callable[[Handler[E]], Handler[E]]: ...
@overload
def consumer(
    event: type[Event], other: type[Event], /, *more: type[Event], name: str, timeout: float = ...
) -> Callable[[F], F]: ...
def consumer(*events: type[Event], name: str, timeout: float = DEFAULT_TIMEOUT) -> Any:
    """Call the function with each event of these types, in a unit of work in its workspace.

    Its writes commit together with the record that it ran, so they take effect once. It may be
    called again after a rollback, and may not use the network: enqueue a job for that.
    """
    return _declare(events, name, timeout, batched=False)


@overload
def batch_consumer(
    event: type[E], /, *, name: str, timeout: float = ...
) -> Callable[[BatchHandler[E]], BatchHandler[E]]: ...
@overload
def batch_consumer(
    event: type[Event], other: type[Event], /, *more: type[Event], name: str, timeout: float = ...
) -> Callable[[F], F]: ...
def batch_consumer(*events: type[Event], name: str, timeout: float = DEFAULT_TIMEOUT) -> Any:
    """Like `consumer`, with many events at once, in a unit of work over all their workspaces."""
    return _declare(events, name, timeout, batched=True)


def retire_consumer(*events: type[Event], name: str) -> None:
    """Stand in for a deleted consumer, so that the events published for it stop waiting."""
    registry.retired.update((name, event_type) for event_type in _types_of(events, name))


def _types_of(events: Sequence[type[Event]], name: str) -> frozenset[str]:
    types = frozenset(getattr(event, "event_type", "") for event in events)
    if not types or "" in types:
        raise ImproperlyConfigured(f"Consumer {name!r} must name Event classes that have a type.")
    return types


def _declare(
    events: Sequence[type[Event]], name: str, timeout: float, *, batched: bool
) -> Callable[[F], F]:
    types = _types_of(events, name)

    def declare(function: F) -> F:
        require_plain_function(function, timeout)
        registry.consumers.add(name, Consumer(name, types, function, batched, timeout))
        return function

    return declare


def require_plain_function(function: Callable[..., Any], timeout: float) -> None:
    """Calling a coroutine or a generator function runs nothing, which would pass for success."""
    lazy = (inspect.iscoroutinefunction, inspect.isgeneratorfunction, inspect.isasyncgenfunction)
    if any(is_lazy(function) for is_lazy in lazy):
        raise ImproperlyConfigured(
            f"{function.__qualname__} must be a plain function, with no `async` or `yield`."
        )
    if not timeout > 0:
        raise ImproperlyConfigured(f"The timeout of {function.__qualname__} must be above zero.")
