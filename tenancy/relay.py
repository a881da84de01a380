"""One transaction that serves several workspaces in turn, as a worker's batch does."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager

from django.db import connections
from django.db.backends.base.base import BaseDatabaseWrapper

from tenancy.capabilities import Capability
from tenancy.commit import is_doomed
from tenancy.context import Context, enter, send, set_locally, state_of
from tenancy.logins import require_isolation


class Relay:
    """Hands an open transaction from one set of workspaces to the next."""

    def __init__(self, connection: BaseDatabaseWrapper) -> None:
        self._connection = connection
        self._state = state_of(connection)

    def hand_to(self, workspaces: frozenset[str]) -> None:
        """Make what follows a unit of work in these workspaces."""
        state = self._state
        context = Context(workspaces, "", "", False, workspaces)
        if context != state.context:
            state.context = context
            # Waiting for the first statement is free, but safe only while PostgreSQL holds no
            # workspace at all: code that goes round Django's cursor then gets an error.
            if not state.unsent:
                send(self._connection)

    def was_gone_round(self) -> bool:
        """Whether a statement failed for want of the workspaces that had yet to be sent."""
        return self._state.unsent and is_doomed(self._connection)

    def hand_to_capability(self, capability: Capability, tuning: Mapping[str, str]) -> None:
        self._state.context = Context(capability=capability.name)
        send(self._connection, tuning)


@contextmanager
def relay(workspaces: frozenset[str], using: str, tuning: Mapping[str, str]) -> Iterator[Relay]:
    """Open a transaction whose caller will pass it among `workspaces`."""
    connection = connections[using]
    require_isolation(connection, workspaces)
    with enter(Context(workspaces=workspaces, bound=workspaces), using, tuning):
        if len(workspaces) > 1:
            set_locally(connection, {"app.workspace_ids": ""})
            state_of(connection).unsent = True
        yield Relay(connection)
