"""Branches, tags and commits."""

from functools import partial

from django.http import HttpResponse
from django.shortcuts import get_object_or_404
from ninja import Query

from forge.api import routers
from forge.api.responses import Paging, respond, respond_with_page
from forge.git import diffs, history, storage
from forge.git.names import BRANCHES, TAGS
from forge.payloads.code import CommitJson, RefJson, commit_json, file_json, ref_json
from forge.repos.lookups import History, find_commit, refs_in
from forge.request import ForgeRequest


class CommitQuery(Paging):
    sha: str = ""


@routers.repository.get("/branches", response=list[RefJson], auth=None)
def list_branches(request: ForgeRequest, paging: Query[Paging]) -> HttpResponse:
    return respond_with_page(request, paging, refs_in(request.repository, BRANCHES), ref_json)


@routers.repository.get("/branches/{path:branch}", response=RefJson, auth=None)
def get_branch(request: ForgeRequest, branch: str) -> HttpResponse:
    return respond(ref_json(get_object_or_404(request.repository.refs, name=BRANCHES + branch)))


@routers.repository.get("/tags", response=list[RefJson], auth=None)
def list_tags(request: ForgeRequest, paging: Query[Paging]) -> HttpResponse:
    tags = refs_in(request.repository, TAGS)
    tagged = storage.tagged_objects(request.repository.git) if tags.exists() else {}
    return respond_with_page(request, paging, tags, lambda tag: ref_json(tag, tagged.get(tag.sha)))


@routers.repository.get("/commits", response=list[CommitJson], auth=None)
def list_commits(request: ForgeRequest, query: Query[CommitQuery]) -> HttpResponse:
    repository = request.repository
    commits = History(
        repository.git, find_commit(repository, query.sha or repository.default_branch)
    )
    return respond_with_page(request, query, commits, partial(commit_json, repository=repository))


@routers.repository.get("/commits/{path:ref}", response=CommitJson, auth=None)
def get_commit(request: ForgeRequest, ref: str) -> HttpResponse:
    repository = request.repository
    [commit] = history.commits(repository.git, [find_commit(repository, ref)])
    changes = diffs.of_commit(repository.git, commit)
    return respond(
        {**commit_json(commit, repository), "files": list(map(file_json, changes.files))}
    )
