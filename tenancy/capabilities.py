"""Named, narrow ways to cross workspaces."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass

from django.db import connections

from tenancy.context import Context, current_database, enter, state_of
from tenancy.errors import TenancyError
from tenancy.registry import capability_policies
from tenancy.workspaces import Keyed, key_of


@dataclass(frozen=True)
class Capability:
    """The right to run some commands on some tables in every workspace.

    Each model grants it with a `CapabilityPolicy` of the same name, and PostgreSQL holds it to
    those. It sees no other tenant data, even inside a unit of work.
    """

    name: str

    @contextmanager
    def __call__(
        self,
        subject: Keyed | None = None,
        *,
        using: str | None = None,
        tuning: Mapping[str, str] | None = None,
    ) -> Iterator[None]:
        """Run the block atomically with this capability, then restore what was in force.

        Policies with `match=` show only the rows whose field equals `subject`. `tuning` holds
        PostgreSQL settings for the length of the block.
        """
        policies = capability_policies().get(self.name)
        if not policies:
            raise TenancyError(f"No model has a CapabilityPolicy for {self.name!r}.")
        if subject is None and any(policy.match for _, policy in policies):
            raise TenancyError(f"Capability {self.name!r} needs the subject to match rows with.")
        using = using or current_database()
        outer = state_of(connections[using]).context
        context = Context(
            capability=self.name,
            subject="" if subject is None else key_of(subject),
            bound=outer.bound if outer else None,
        )
        with enter(context, using, tuning):
            yield
