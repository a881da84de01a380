from typing_extensions import TypedDict

from forge.payloads.accounts import UserJson, optional_user_json, user_json
from forge.payloads.formats import api_url, site_url, timestamp
from forge.repos.models import Release, Repository


class RepositoryJson(TypedDict):
    id: int
    name: str
    full_name: str
    owner: UserJson
    private: bool
    visibility: str
    fork: bool
    default_branch: str
    clone_url: str
    description: str | None
    url: str
    html_url: str
    created_at: str


class ReleaseJson(TypedDict):
    id: int
    tag_name: str
    name: str | None
    body: str | None
    draft: bool
    prerelease: bool
    author: UserJson | None
    url: str
    html_url: str
    created_at: str
    published_at: str | None


def repository_json(repository: Repository) -> RepositoryJson:
    return {
        "id": repository.pk,
        "name": repository.name,
        "full_name": str(repository),
        "owner": user_json(repository.workspace),
        "private": repository.private,
        "visibility": "private" if repository.private else "public",
        "fork": repository.parent_id is not None,
        "default_branch": repository.default_branch,
        "clone_url": clone_url(repository),
        "description": repository.description or None,
        "url": api_url(f"/repos/{repository}"),
        "html_url": site_url(f"/{repository}"),
        "created_at": timestamp(repository.created_at),
    }


def release_json(release: Release) -> ReleaseJson:
    path = f"/{release.repository}/{release.thread}"
    return {
        "id": release.pk,
        "tag_name": release.tag_name,
        "name": release.name or None,
        "body": release.body or None,
        "draft": release.draft,
        "prerelease": release.prerelease,
        "author": optional_user_json(release.author),
        "url": api_url(f"/repos{path}"),
        "html_url": site_url(path),
        "created_at": timestamp(release.created_at),
        "published_at": timestamp(release.published_at) if release.published_at else None,
    }


def clone_url(repository: Repository) -> str:
    return site_url(f"/{repository}.git")
