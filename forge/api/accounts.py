from django.http import HttpResponse
from ninja import Router, Schema

from forge.accounts.names import find_account, find_user
from forge.api.responses import respond
from forge.orgs import services
from forge.orgs.permissions import require_organization
from forge.payloads.accounts import (
    MembershipJson,
    OrganizationJson,
    UserJson,
    membership_json,
    organization_json,
    user_json,
)
from forge.request import ForgeRequest, SignedInRequest

router = Router(tags=["accounts"])


class NewOrganization(Schema):
    login: str


class MembershipChange(Schema):
    role: str = "member"


@router.get("/user", response=UserJson)
def get_own_user(request: SignedInRequest) -> HttpResponse:
    return respond(user_json(request.user))


@router.get("/users/{username}", response=UserJson, auth=None)
def get_user(request: ForgeRequest, username: str) -> HttpResponse:
    return respond(user_json(find_account(username)))


@router.post("/orgs", response={201: OrganizationJson})
def create_organization(request: SignedInRequest, body: NewOrganization) -> HttpResponse:
    organization = services.create_organization(actor=request.user, login=body.login)
    return respond(organization_json(organization), 201)


@router.get("/orgs/{owner}", response=OrganizationJson, auth=None)
def get_organization(request: ForgeRequest, owner: str) -> HttpResponse:
    require_organization(request.account)
    return respond(organization_json(request.account))


@router.put("/orgs/{owner}/memberships/{username}", response=MembershipJson)
def set_membership(
    request: SignedInRequest, owner: str, username: str, body: MembershipChange | None = None
) -> HttpResponse:
    membership = services.set_membership(
        actor=request.user,
        organization=request.account,
        user=find_user(username),
        role=(body or MembershipChange()).role,
    )
    return respond(membership_json(request.account, membership.user, membership.role))
