from typing import NotRequired

from typing_extensions import TypedDict

from forge.accounts.models import Account
from forge.payloads.accounts import UserJson, user_json
from forge.payloads.formats import api_url, site_url, timestamp
from forge.repos.models import Repository
from webhooks.models import Endpoint


class RepositoryJson(TypedDict):
    id: int
    name: str
    full_name: str
    owner: UserJson
    private: bool
    description: str | None
    url: str
    html_url: str
    created_at: str


class HookConfigJson(TypedDict):
    url: str
    content_type: str


class HookJson(TypedDict):
    id: int
    name: str
    active: bool
    events: list[str]
    config: HookConfigJson
    url: str
    created_at: str
    secret: NotRequired[str]  # Only in the answer that creates it.


def repository_json(repository: Repository) -> RepositoryJson:
    return {
        "id": repository.pk,
        "name": repository.name,
        "full_name": str(repository),
        "owner": user_json(repository.workspace),
        "private": repository.private,
        "description": repository.description or None,
        "url": api_url(f"/repos/{repository}"),
        "html_url": site_url(f"/{repository}"),
        "created_at": timestamp(repository.created_at),
    }


def hook_json(hook: Endpoint, owner: Account, repository: Repository | None) -> HookJson:
    parent = f"/repos/{repository}" if repository else f"/orgs/{owner}"
    return {
        "id": hook.pk,
        "name": "web",
        "active": hook.active,
        "events": hook.events,
        "config": {"url": hook.url, "content_type": "json"},
        "url": api_url(f"{parent}/hooks/{hook.pk}"),
        "created_at": timestamp(hook.created_at),
    }
