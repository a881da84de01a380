"""Hooks, which work alike under an organization and under a repository."""

from typing import Literal

from django.http import HttpResponse
from ninja import Path, Query, Router, Schema

from forge.accounts.models import Account
from forge.api.responses import Paging, no_content, respond, respond_with_page
from forge.payloads.repos import HookJson, hook_json
from forge.repos import hooks
from forge.repos.models import Repository
from forge.request import SignedInRequest
from tenancy.transaction import unit_of_work
from webhooks.signing import standard_form


class HookConfig(Schema):
    url: str
    secret: str = ""
    content_type: Literal["json"] = "json"


class NewHook(Schema):
    config: HookConfig
    events: list[str] = ["push"]
    active: bool = True


class OrganizationPath(Schema):
    owner: str


class RepositoryPath(OrganizationPath):
    repo: str


def hook_router(parent: type[OrganizationPath], kind: str) -> Router:
    router = Router(tags=["hooks"])
    where = Path[parent]  # type: ignore[valid-type]

    @router.get("", response=list[HookJson], url_name="hooks", operation_id=f"list_{kind}_hooks")
    def list_hooks(request: SignedInRequest, path: where, paging: Query[Paging]) -> HttpResponse:
        place = _place(request)
        with unit_of_work(request.account):
            found = hooks.hooks_of(request.user, *place)
            return respond_with_page(request, paging, found, lambda hook: hook_json(hook, *place))

    @router.post("", response={201: HookJson}, url_name="hooks", operation_id=f"create_{kind}_hook")
    def create_hook(request: SignedInRequest, path: where, body: NewHook) -> HttpResponse:
        owner, repository = _place(request)
        hook, secret = hooks.create_hook(
            actor=request.user,
            owner=owner,
            repository=repository,
            url=body.config.url,
            secret=body.config.secret,
            events=body.events,
            active=body.active,
        )
        return respond({**hook_json(hook, owner, repository), "secret": standard_form(secret)}, 201)

    @router.get("/{int:hook_id}", response=HookJson, operation_id=f"get_{kind}_hook")
    def get_hook(request: SignedInRequest, path: where, hook_id: int) -> HttpResponse:
        place = _place(request)
        return respond(hook_json(hooks.find_hook(request.user, *place, hook_id), *place))

    @router.delete("/{int:hook_id}", response={204: None}, operation_id=f"delete_{kind}_hook")
    def delete_hook(request: SignedInRequest, path: where, hook_id: int) -> HttpResponse:
        owner, repository = _place(request)
        hooks.delete_hook(actor=request.user, owner=owner, repository=repository, pk=hook_id)
        return no_content()

    return router


def _place(request: SignedInRequest) -> tuple[Account, Repository | None]:
    return request.account, getattr(request, "repository", None)
