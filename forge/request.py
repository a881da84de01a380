"""What is known about a request by the time that its view runs."""

from django.http import HttpRequest

from forge.accounts.models import Account, User
from forge.accounts.names import find_account
from forge.errors import NotFound
from forge.orgs.models import CHECK_ACCESS, Membership
from forge.orgs.permissions import role_in
from forge.repos.lookups import find_repository
from forge.repos.models import Repository


class ForgeRequest(HttpRequest):
    # If the URL has <owner>:
    account: Account
    is_member: bool
    is_owner: bool
    repository: Repository  # If it also has <repo>. The caller may read it.


class SignedInRequest(ForgeRequest):
    user: User


def locate(request: ForgeRequest, owner: str, repo: str | None) -> None:
    """Fill those in, or raise NotFound."""
    account = find_account(owner)
    with CHECK_ACCESS():
        role = role_in(request.user, account)
        if repo is not None:
            request.repository = find_repository(account, repo, is_member=role is not None)
    request.account = account
    request.is_member, request.is_owner = role is not None, role == Membership.Role.OWNER


def require_insider(request: ForgeRequest) -> None:
    """To anyone but its members, an organization's own pages do not exist."""
    if not (request.is_member and request.account.is_organization):
        raise NotFound


def may_edit(request: ForgeRequest, author_id: int | None) -> bool:
    """Whether to offer the form. The services decide."""
    return request.is_member or author_id == request.user.pk
