"""Every tenant table, policy and capability, for someone who reviews them."""

from collections.abc import Iterator

from tenancy._registry import capability_policies, rules_of, tenant_tables
from tenancy.policies import SameWorkspace, TenantPolicy


def report() -> Iterator[str]:
    yield "Tenant tables"
    for table, model in sorted(tenant_tables().items()):
        policy = rules_of(model, TenantPolicy)[0]
        yield f"  {table}: by {policy.field} (policy {policy.name})"
        for rule in rules_of(model, SameWorkspace):
            yield f"    {rule.field} stays in the workspace"
        for field in getattr(model, "crosses_workspaces", ()):
            yield f"    {field} may cross workspaces"

    yield ""
    yield "Capabilities"
    for capability, grants in sorted(capability_policies().items()):
        yield f"  {capability}"
        for model, grant in grants:
            rows = f"where {grant.match} is the subject" if grant.match else "on every row"
            commands = ", ".join(grant.commands)
            yield f"    {model._meta.db_table}: {commands} {rows} (policy {grant.name})"
