from typing import Literal

from django.http import HttpResponse
from ninja import Query, Schema

from forge.accounts.models import Account
from forge.accounts.names import named_account
from forge.api import routers
from forge.api.responses import Paging, cleared_by_null, no_content, respond, respond_with_page
from forge.inputs import invalid
from forge.orgs.permissions import require_organization
from forge.payloads.repos import RepositoryJson, repository_json
from forge.repos import services
from forge.repos.lookups import belonging_to, parent_of, repositories_everywhere, repositories_of
from forge.request import ForgeRequest, SignedInRequest
from tenancy.transaction import unit_of_work


class RepositoryChange(Schema):
    name: str | None = None
    description: str | None = None
    private: bool | None = None
    default_branch: str = ""
    visibility: Literal["public", "private"] | None = None

    def is_private(self) -> bool | None:
        if self.visibility is None:
            return self.private
        if self.private not in (None, self.visibility == "private"):
            raise invalid("visibility", "`private` and `visibility` disagree.")
        return self.visibility == "private"


class NewRepository(RepositoryChange):
    name: str


class NewFork(Schema):
    organization: str = ""
    name: str = ""


class Transfer(Schema):
    new_owner: str
    new_name: str = ""


@routers.root.get("/user/repos", response=list[RepositoryJson])
def list_own_repositories(request: SignedInRequest, paging: Query[Paging]) -> HttpResponse:
    with repositories_everywhere(request.user) as visible:
        own = visible.filter(belonging_to(request.user)).order_by("workspace__slug", "slug")
        return respond_with_page(request, paging, own, repository_json)


@routers.root.post("/user/repos", response={201: RepositoryJson})
def create_own_repository(request: SignedInRequest, body: NewRepository) -> HttpResponse:
    with unit_of_work(request.user):
        return _create(request, request.user, body)


@routers.user.get(
    "/repos",
    response=list[RepositoryJson],
    auth=None,
    operation_id="list_users_repositories",
)
@routers.organization.get("/repos", response=list[RepositoryJson], auth=None)
def list_repositories(request: ForgeRequest, paging: Query[Paging]) -> HttpResponse:
    repositories = repositories_of(request.account, is_member=request.is_member)
    return respond_with_page(request, paging, repositories, repository_json)


@routers.organization.post("/repos", response={201: RepositoryJson})
def create_repository(request: SignedInRequest, body: NewRepository) -> HttpResponse:
    require_organization(request.account)
    return _create(request, request.account, body)


@routers.repository.get("", response=RepositoryJson, auth=None)
def get_repository(request: ForgeRequest) -> HttpResponse:
    parent = parent_of(request.user, request.repository)
    extras = {"stargazers_count": request.repository.stars.count()}
    lineage = {"parent": repository_json(parent)} if parent else {}
    return respond({**repository_json(request.repository), **extras, **lineage})


@routers.repository.patch("", response=RepositoryJson)
def edit_repository(request: SignedInRequest, body: RepositoryChange) -> HttpResponse:
    services.edit_repository(
        actor=request.user,
        repository=request.repository,
        name=body.name,
        description=cleared_by_null(body, "description"),
        private=body.is_private(),
        default_branch=body.default_branch,
    )
    return respond(repository_json(request.repository))


@routers.repository.delete("", response={204: None})
def delete_repository(request: SignedInRequest) -> HttpResponse:
    services.delete_repository(actor=request.user, repository=request.repository)
    return no_content()


@routers.repository.get("/forks", response=list[RepositoryJson], auth=None, url_name="forks")
def list_forks(request: ForgeRequest, paging: Query[Paging]) -> HttpResponse:
    with repositories_everywhere(request.user) as visible:
        forks = visible.filter(parent=request.repository)
        return respond_with_page(request, paging, forks, repository_json)


@routers.repository.post("/forks", response={202: RepositoryJson}, url_name="forks")
def fork_repository(request: SignedInRequest, body: NewFork | None = None) -> HttpResponse:
    body = body or NewFork()
    owner = named_account("organization", body.organization) if body.organization else request.user
    fork = services.fork_repository(
        actor=request.user, repository=request.repository, owner=owner, name=body.name
    )
    return respond({**repository_json(fork), "parent": repository_json(request.repository)}, 202)


@routers.repository.post("/transfer", response={202: RepositoryJson}, url_name="transfer")
def transfer_repository(request: SignedInRequest, body: Transfer) -> HttpResponse:
    owner = named_account("new_owner", body.new_owner)
    services.transfer_repository(
        actor=request.user, repository=request.repository, owner=owner, name=body.new_name
    )
    return respond(repository_json(request.repository), 202)


def _create(request: SignedInRequest, owner: Account, body: NewRepository) -> HttpResponse:
    repository = services.create_repository(
        actor=request.user,
        owner=owner,
        name=body.name,
        description=body.description or "",
        private=bool(body.is_private()),
    )
    return respond(repository_json(repository), 201)
