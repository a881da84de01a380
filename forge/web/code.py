"""The tree, files, branches, commits and diffs."""

import mimetypes
import os
from collections.abc import Iterator
from typing import Any
from urllib.parse import quote, unquote_to_bytes

from django.http import HttpResponse, StreamingHttpResponse
from django.shortcuts import render

from forge.errors import NotFound
from forge.git import diffs, files, history, protocol
from forge.git.names import BRANCHES, TAGS
from forge.git.program import Git
from forge.payloads.repos import clone_url
from forge.repos.lookups import History, find_commit, refs_in, split_location
from forge.request import ForgeRequest
from forge.web.pages import one_page_of, page

IMAGES = {"image/png", "image/jpeg", "image/gif", "image/webp"}
READMES = ("readme.md", "readme", "readme.txt", "readme.rst")


@page("GET", login=False)
def home(request: ForgeRequest) -> HttpResponse:
    if not refs_in(request.repository, BRANCHES).exists():
        return render(request, "forge/empty.html", {"clone_url": clone_url(request.repository)})
    return tree(request, location=request.repository.default_branch)


@page("GET", login=False)
def tree(request: ForgeRequest, location: str) -> HttpResponse:
    git = request.repository.git
    ref, commit, entry = _find(request, location)
    parts = entry.path.split(b"/") if entry.path else []
    context: dict[str, Any] = {
        "ref": ref,
        "here": f"/{request.repository}/tree/{quote(ref)}",
        "entry": entry,
        "crumbs": [entry._replace(path=b"/".join(parts[: n + 1])) for n in range(len(parts))],
        "tip": history.commits(git, [commit])[0],
        "clone_url": clone_url(request.repository),
    }
    shown: files.Entry | None = entry
    if entry.kind == "tree":
        entries = files.entries_in(git, entry)
        context |= {
            "entries": entries[: files.MOST_ENTRIES],
            "more": max(0, len(entries) - files.MOST_ENTRIES),
        }
        shown = next((e for e in entries if e.kind == "blob" and e.name.lower() in READMES), None)
    if shown and shown.kind == "blob":
        text = files.text_of(git, shown)
        numbers = "\n".join(map(str, range(1, (text or "").removesuffix("\n").count("\n") + 2)))
        context |= {
            "file": shown,
            "text": text,
            "numbers": numbers,
            "is_markdown": shown.name.lower().endswith(".md"),
        }
    return render(request, "forge/tree.html", context)


@page("GET", login=False)
def raw(request: ForgeRequest, location: str) -> Any:
    """Always a download, so that no file can run as a page of this site."""
    _, _, entry = _find(request, location)
    if entry.kind != "blob":
        raise NotFound
    kind, _ = mimetypes.guess_type(entry.name)
    headers = {"Content-Disposition": "attachment", "Content-Length": str(entry.size)}
    return StreamingHttpResponse(
        _content(request.repository.git, entry),
        kind if kind in IMAGES else "application/octet-stream",
        headers=headers,
    )


@page("GET", login=False)
def branches(request: ForgeRequest) -> HttpResponse:
    tags = "tags" in request.GET
    refs = one_page_of(request, refs_in(request.repository, TAGS if tags else BRANCHES), 100)
    return render(request, "forge/branches.html", {"page": refs, "tags": tags})


@page("GET", login=False)
def commits(request: ForgeRequest, ref: str) -> HttpResponse:
    log = History(request.repository.git, find_commit(request.repository, ref))
    return render(
        request, "forge/commits.html", {"ref": ref, "page": one_page_of(request, log, 50)}
    )


@page("GET", login=False)
def commit(request: ForgeRequest, ref: str) -> HttpResponse:
    git = request.repository.git
    [found] = history.commits(git, [find_commit(request.repository, ref)])
    changes = diffs.of_commit(git, found)
    return render(request, "forge/commit.html", {"commit": found, "diff": changes})


def _find(request: ForgeRequest, location: str) -> tuple[str, str, files.Entry]:
    ref, commit, path = split_location(request.repository, location)
    # Django leaves bytes that are not UTF-8 percent-encoded.
    for candidate in dict.fromkeys([path.encode(), unquote_to_bytes(path).replace(b"\0", b"")]):
        if entry := files.entry_at(request.repository.git, commit, candidate):
            return ref, commit, entry
    raise NotFound


def _content(git: Git, file: files.Entry) -> Iterator[bytes]:
    with open(os.devnull, "rb") as nothing:
        yield from protocol.stream(git, "cat-file", "blob", file.sha, stdin=nothing)
