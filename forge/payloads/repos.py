from typing_extensions import TypedDict

from forge.payloads.accounts import UserJson, user_json
from forge.payloads.formats import api_url, site_url, timestamp
from forge.repos.models import Repository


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
