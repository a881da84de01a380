from typing import Literal

from django.http import HttpResponse
from django.shortcuts import get_object_or_404
from ninja import Query, Schema

from forge.accounts.names import find_user
from forge.api import routers
from forge.api.responses import Paging, no_content, respond, respond_with_page
from forge.orgs import services
from forge.orgs.models import Membership
from forge.orgs.permissions import members_of, organizations_of, require_organization
from forge.payloads import accounts as shapes
from forge.request import ForgeRequest, SignedInRequest, require_insider

MEMBERSHIP = "/memberships/{username}"
MEMBER = "/members/{username}"


class NewOrganization(Schema):
    login: str


class MembershipChange(Schema):
    role: Literal["member", "admin"] = "member"


@routers.root.get("/user", response=shapes.UserJson)
def get_own_user(request: SignedInRequest) -> HttpResponse:
    return respond(shapes.user_json(request.user))


@routers.root.get("/user/orgs", response=list[shapes.OrganizationJson])
def list_own_organizations(request: SignedInRequest, paging: Query[Paging]) -> HttpResponse:
    return respond_with_page(
        request, paging, organizations_of(request.user), shapes.organization_json
    )


@routers.user.get("", response=shapes.UserJson, auth=None)
def get_user(request: ForgeRequest) -> HttpResponse:
    return respond(shapes.user_json(request.account))


@routers.root.post("/orgs", response={201: shapes.OrganizationJson})
def create_organization(request: SignedInRequest, body: NewOrganization) -> HttpResponse:
    organization = services.create_organization(actor=request.user, login=body.login)
    return respond(shapes.organization_json(organization), 201)


@routers.organization.get("", response=shapes.OrganizationJson, auth=None)
def get_organization(request: ForgeRequest) -> HttpResponse:
    require_organization(request.account)
    return respond(shapes.organization_json(request.account))


@routers.organization.get("/members", response=list[shapes.UserJson])
def list_members(request: SignedInRequest, paging: Query[Paging]) -> HttpResponse:
    require_insider(request)
    return respond_with_page(request, paging, members_of(request.account), shapes.user_json)


@routers.organization.get(MEMBER, response={204: None})
def check_member(request: SignedInRequest, username: str) -> HttpResponse:
    _membership(request, username)
    return no_content()


@routers.organization.get(MEMBERSHIP, response=shapes.MembershipJson)
def get_membership(request: SignedInRequest, username: str) -> HttpResponse:
    membership = _membership(request, username)
    return respond(shapes.membership_json(request.account, membership.user, membership.role))


@routers.organization.put(MEMBERSHIP, response=shapes.MembershipJson)
def set_membership(
    request: SignedInRequest, username: str, body: MembershipChange | None = None
) -> HttpResponse:
    user, role = find_user(username), (body or MembershipChange()).role
    services.set_membership(actor=request.user, organization=request.account, user=user, role=role)
    return respond(shapes.membership_json(request.account, user, role))


@routers.organization.delete(MEMBER, response={204: None}, operation_id="remove_member")
@routers.organization.delete(MEMBERSHIP, response={204: None})
def remove_membership(request: SignedInRequest, username: str) -> HttpResponse:
    services.remove_member(
        actor=request.user, organization=request.account, user=find_user(username)
    )
    return no_content()


def _membership(request: SignedInRequest, username: str) -> Membership:
    require_insider(request)
    return get_object_or_404(Membership, workspace=request.account.pk, user=find_user(username))
