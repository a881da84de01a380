from django.db import transaction
from django.shortcuts import get_object_or_404

from forge.accounts.models import Account, User
from forge.accounts.names import claiming_name
from forge.inputs import invalid
from forge.orgs.events import MemberAdded, MemberRemoved
from forge.orgs.models import Membership, Organization
from forge.orgs.permissions import owners_of, require_organization, require_owner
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
def set_membership(*, actor: User, organization: Account, user: User, role: str) -> None:
    """Add a member, or change one's role."""
    _lock(organization)
    require_owner(actor, organization)
    if role != Membership.Role.OWNER:
        _require_another_owner(organization, user)
    _, created = Membership.objects.update_or_create(
        workspace_id=organization.pk, user=user, defaults={"role": Membership.Role(role).value}
    )
    if created:
        publish(MemberAdded(user_id=user.pk, role=role), actor=actor)


@transaction.atomic
def remove_member(*, actor: User, organization: Account, user: User) -> None:
    """An owner may remove anyone, and anyone may leave."""
    _lock(organization)
    if actor != user:
        require_owner(actor, organization)
    membership = get_object_or_404(Membership, workspace=organization.pk, user=user)
    _require_another_owner(organization, user)
    membership.delete()
    publish(MemberRemoved(user_id=user.pk, role=membership.role), actor=actor)


def _lock(organization: Account) -> None:
    """One change at a time, or two owners could each remove the other."""
    require_organization(organization)
    Account.objects.select_for_update(no_key=True).get(pk=organization.pk)


def _require_another_owner(organization: Account, user: User) -> None:
    if owners_of(organization) == [user.pk]:
        raise invalid("role", f"{user} is the last owner of {organization}.")
