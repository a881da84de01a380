from typing_extensions import TypedDict

from forge.accounts.models import Account
from forge.payloads.formats import api_url, site_url


class UserJson(TypedDict):
    id: int
    login: str
    type: str
    url: str
    html_url: str


class OrganizationJson(TypedDict):
    id: int
    login: str
    url: str


class MembershipJson(TypedDict):
    state: str
    role: str
    organization_url: str
    user: UserJson


def user_json(account: Account) -> UserJson:
    return {
        "id": account.pk,
        "login": account.login,
        "type": account.kind,
        "url": api_url(f"/users/{account.login}"),
        "html_url": site_url(f"/{account.login}"),
    }


def optional_user_json(account: Account | None) -> UserJson | None:
    """None stands for a user who has been deleted."""
    return user_json(account) if account else None


def organization_json(organization: Account) -> OrganizationJson:
    return {
        "id": organization.pk,
        "login": organization.login,
        "url": api_url(f"/orgs/{organization.login}"),
    }


def membership_json(organization: Account, user: Account, role: str) -> MembershipJson:
    return {
        "state": "active",
        "role": role,
        "organization_url": api_url(f"/orgs/{organization.login}"),
        "user": user_json(user),
    }
