from typing_extensions import TypedDict

from forge.git.diffs import FileDiff
from forge.git.history import Commit
from forge.payloads.formats import api_url, site_url, timestamp
from forge.repos.models import Ref, Repository


class PersonJson(TypedDict):
    name: str
    email: str


class CommitDetailsJson(TypedDict):
    message: str
    author: PersonJson
    committer: PersonJson


class CommitLinkJson(TypedDict):
    sha: str
    url: str


class CommitJson(CommitLinkJson):
    html_url: str
    commit: CommitDetailsJson
    parents: list[CommitLinkJson]


class PushedCommitJson(CommitDetailsJson):
    id: str
    tree_id: str
    timestamp: str
    url: str


class RefJson(TypedDict):
    name: str
    commit: CommitLinkJson


class FileJson(TypedDict):
    filename: str
    status: str
    additions: int
    deletions: int
    changes: int
    patch: str | None


def commit_json(commit: Commit, repository: Repository) -> CommitJson:
    return {
        **_link(commit.sha, repository),
        "html_url": site_url(f"/{repository}/commit/{commit.sha}"),
        "commit": _details(commit),
        "parents": [_link(parent, repository) for parent in commit.parents],
    }


def pushed_commit_json(commit: Commit, repository: Repository) -> PushedCommitJson:
    return {
        **_details(commit),
        "id": commit.sha,
        "tree_id": commit.tree,
        "timestamp": timestamp(commit.time),
        "url": site_url(f"/{repository}/commit/{commit.sha}"),
    }


def ref_json(ref: Ref, commit: str | None = None) -> RefJson:
    return {"name": str(ref), "commit": _link(commit or ref.sha, ref.repository)}


def file_json(file: FileDiff) -> FileJson:
    return {
        "filename": file.path,
        "status": file.status,
        "additions": file.additions,
        "deletions": file.deletions,
        "changes": file.additions + file.deletions,
        "patch": file.patch,
    }


def _link(sha: str, repository: Repository) -> CommitLinkJson:
    return {"sha": sha, "url": api_url(f"/repos/{repository}/commits/{sha}")}


def _details(commit: Commit) -> CommitDetailsJson:
    return {
        "message": commit.message,
        "author": {"name": commit.author.name, "email": commit.author.email},
        "committer": {"name": commit.committer.name, "email": commit.committer.email},
    }
