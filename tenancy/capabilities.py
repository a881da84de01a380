"""Named, narrow ways to cross workspaces."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import partial

from django.db.backends.base.base import BaseDatabaseWrapper

from tenancy._database.blocks import Block
from tenancy._database.context import Context
from tenancy._registry import capability_policies
from tenancy.errors import TenancyError
from tenancy.workspaces import Keyed, key_of

__all__ = ["Capability"]


@dataclass(frozen=True)
class Capability:
    """The right to run some commands on some tables in every workspace.

    Each model grants it with a `CapabilityPolicy` of the same name, and PostgreSQL holds it to
    those. It sees no other tenant data, even inside a unit of work.
    """

    name: str

    def __call__(
        self,
        subject: Keyed | None = None,
        *,
        using: str | None = None,
        tuning: Mapping[str, str] | None = None,
    ) -> Block:
        """Run the block atomically with this capability, then restore what was in force.

        Policies with `match=` show only the rows whose field equals `subject`. `tuning` holds
        PostgreSQL settings for the length of the block.
        """
        return Block(using, partial(self._context_for, subject), tuning)

    def _context_for(
        self, subject: Keyed | None, connection: BaseDatabaseWrapper, outer: Context | None
    ) -> Context:
        policies = capability_policies().get(self.name)
        if not policies:
            raise TenancyError(f"No model has a CapabilityPolicy for {self.name!r}.")
        if subject is None and any(policy.match for _, policy in policies):
            raise TenancyError(f"Capability {self.name!r} needs the subject to match rows with.")
        return Context(
            capability=self.name,
            subject="" if subject is None else key_of(subject),
            bound=outer.bound if outer else None,
        )
