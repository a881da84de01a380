from django.http import HttpResponse
from ninja import Query, Router, Schema

from forge.accounts.models import Account
from forge.api.responses import Paging, respond, respond_with_page
from forge.orgs.permissions import require_organization
from forge.payloads.repos import RepositoryJson, repository_json
from forge.repos import services
from forge.repos.permissions import visible_repositories
from forge.request import ForgeRequest, SignedInRequest

router = Router(tags=["repositories"])


class NewRepository(Schema):
    name: str
    description: str | None = None
    private: bool = False


@router.post("/user/repos", response={201: RepositoryJson}, url_name="own-repositories")
def create_own_repository(request: SignedInRequest, body: NewRepository) -> HttpResponse:
    return _create(request, request.user, body)


@router.post("/orgs/{owner}/repos", response={201: RepositoryJson})
def create_repository(request: SignedInRequest, owner: str, body: NewRepository) -> HttpResponse:
    require_organization(request.account)
    return _create(request, request.account, body)


@router.get("/orgs/{owner}/repos", response=list[RepositoryJson], auth=None)
def list_repositories(request: ForgeRequest, owner: str, paging: Query[Paging]) -> HttpResponse:
    require_organization(request.account)
    repositories = visible_repositories(request.user, request.account)
    return respond_with_page(request, paging, repositories, repository_json)


@router.get("/repos/{owner}/{repo}", response=RepositoryJson, auth=None)
def get_repository(request: ForgeRequest, owner: str, repo: str) -> HttpResponse:
    return respond(repository_json(request.repository))


def _create(request: SignedInRequest, owner: Account, body: NewRepository) -> HttpResponse:
    repository = services.create_repository(
        actor=request.user,
        owner=owner,
        name=body.name,
        description=body.description or "",
        private=body.private,
    )
    return respond(repository_json(repository), 201)
