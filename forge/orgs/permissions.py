"""What a user is to an account."""

from django.contrib.auth.models import AnonymousUser
from django.db.models import Q, QuerySet

from forge.accounts.models import Account, User
from forge.errors import Forbidden, NotFound
from forge.orgs.models import OWN_MEMBERSHIPS, Membership, Organization

Visitor = User | AnonymousUser


def role_in(visitor: Visitor, account: Account) -> str | None:
    """Users own their own accounts. Call it in the account's workspace, or with CHECK_ACCESS."""
    if not account.is_organization or visitor.pk is None:
        return Membership.Role.OWNER if visitor.pk == account.pk else None
    memberships = Membership.objects.filter(workspace=account.pk, user=visitor.pk)
    return memberships.values_list("role", flat=True).first()


def require_member(visitor: Visitor, account: Account) -> None:
    if role_in(visitor, account) is None:
        raise Forbidden(f"Only members of {account} may do this.")


def require_owner(visitor: Visitor, account: Account) -> None:
    role = role_in(visitor, account)
    if role is None:
        raise NotFound
    if role != Membership.Role.OWNER:
        raise Forbidden(f"Only owners of {account} may do this.")


def require_organization(account: Account) -> None:
    if not account.is_organization:
        raise NotFound


def organizations_of(user: User) -> list[Organization]:
    with OWN_MEMBERSHIPS(user):
        return list(Organization.objects.filter(memberships__user=user).order_by("slug"))


def members_of(account: Account) -> QuerySet[User]:
    belonging = (
        Q(memberships__workspace=account.pk) if account.is_organization else Q(pk=account.pk)
    )
    return User.objects.filter(belonging).order_by("slug")


def owners_of(account: Account) -> list[int]:
    if not account.is_organization:
        return [account.pk]
    owners = Membership.objects.filter(workspace=account.pk, role=Membership.Role.OWNER)
    return list(owners.values_list("user", flat=True))
