from django.db import transaction

from forge.accounts.models import Account, User
from forge.accounts.names import claiming_name
from forge.inputs import invalid
from forge.orgs.events import MemberAdded
from forge.orgs.models import Membership, Organization
from forge.orgs.permissions import require_organization, require_owner
from outbox.events import publish
from tenancy.transaction import unit_of_work


@transaction.atomic
def create_organization(*, actor: User, login: str) -> Organization:
    """Call it outside any unit of work: it opens one in the new workspace."""
    with claiming_name(login) as name:
        organization = Organization.objects.create(login=name, kind=Account.Kind.ORGANIZATION)
    with unit_of_work(organization):
        Membership.objects.create(workspace=organization, user=actor, role=Membership.Role.OWNER)
    return organization


@transaction.atomic
def set_membership(*, actor: User, organization: Account, user: User, role: str) -> Membership:
    """Add a member, or change one's role."""
    require_organization(organization)
    # One change at a time, or two owners could each demote the other.
    Account.objects.select_for_update(no_key=True).get(pk=organization.pk)
    require_owner(actor, organization)
    if role not in Membership.Role.values:
        raise invalid("role", "The role is admin or member.")
    members = Membership.objects.filter(workspace=organization.pk)
    other_owners = members.filter(role=Membership.Role.OWNER).exclude(user=user)
    if role != Membership.Role.OWNER and not other_owners.exists():
        raise invalid("role", f"{user} is the last owner of {organization}.")

    membership, created = members.update_or_create(
        workspace_id=organization.pk, user=user, defaults={"role": role}
    )
    if created:
        publish(MemberAdded(user_id=user.pk, role=role), actor=actor)
    return membership
