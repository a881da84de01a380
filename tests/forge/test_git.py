"""The real git client against gunicorn."""

import gzip
import os
import random
from base64 import b64encode
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, suppress

import pytest
import requests

from forge.git import storage
from forge.git.names import NO_OBJECT
from forge.repos.models import PushIntent, Repository
from forge.repos.pushes import moving_refs
from outbox.models import OutboxEvent
from outbox.testing import skip_backoff
from tests.factories import UserFactory
from tests.support.api import Api, token_for
from tests.support.basics import everywhere, free_port, wait_until
from tests.support.databases import connected_as
from tests.support.git import Clone, GitFailed, push_files, remote
from tests.support.queue import change_rows, drain


def events(kind):
    return everywhere(OutboxEvent.objects.filter(type__endswith=kind).order_by("pk"))


def pushes():
    return [(e.payload["ref"], e.payload["before"], e.payload["after"]) for e in events("push")]


def catch_up():
    skip_backoff()
    drain()


@pytest.fixture
def clone(team, site, tmp_path):
    return Clone(remote(site, team.repository, token_for(team.member)), tmp_path / "clone")


def kill_when_a_ref_has_moved(team, server):
    hook = team.repository.git.path / "hooks/reference-transaction"
    hook.parent.mkdir()
    hook.write_text(
        f'#!/bin/sh\n[ "$1" = committed ] || exit 0\nrm "$0"\nkill -s KILL -- -{server.pid}\n'
    )
    hook.chmod(0o755)


def test_each_ref_that_moves_is_one_event(team, clone):
    first = clone.commit("a", b"1")
    clone.git("tag", "v1")
    clone.push("main", "--tags")
    clone.git("commit", "--amend", "-m", "Rewritten")
    second = clone.git("rev-parse", "HEAD")
    with pytest.raises(GitFailed, match="rejected"):
        clone.push()
    clone.push("main", "--force")
    clone.git("push", "origin", ":v1")
    catch_up()
    assert pushes() == [
        ("refs/heads/main", NO_OBJECT, first),
        ("refs/tags/v1", NO_OBJECT, first),
        ("refs/heads/main", first, second),
        ("refs/tags/v1", first, NO_OBJECT),
    ]
    assert [each.payload["forced"] for each in events("push")] == [False, False, True, False]
    assert {each.actor_id for each in events("push")} == {str(team.member.pk)}


def test_an_annotated_tag_names_its_commit_and_blocks_releases_beneath_it(team, clone):
    sha = clone.commit("a", b"1")
    clone.git("tag", "--annotate", "--message=One", "v1")
    clone.push("main", "--tags")
    api = Api(team.owner)
    assert [tag["commit"]["sha"] for tag in api.get(f"{team.repo_path}/tags").json()] == [sha]
    assert "beside the tag v1" in api.post(f"{team.repo_path}/releases", tag_name="v1/x").text


def test_a_chunked_push_can_be_cloned_back(team, site, clone, tmp_path):
    content = random.Random(1).randbytes(5_000_000)
    clone.commit("large", content)
    clone.push()
    other = Clone(remote(site, team.repository, token_for(team.owner)), tmp_path / "other")
    assert (other.folder / "large").read_bytes() == content


def test_only_members_push_and_only_public_code_is_open(team, site, tmp_path):
    push_files(team.owner, team.repository, {"a": "1"})
    outsider = token_for(UserFactory())
    for token, answer in [(None, "Username"), ("wrong", "not valid"), (outsider, "not found")]:
        with pytest.raises(GitFailed, match=answer):
            Clone(remote(site, team.repository, token), tmp_path / answer)

    change_rows(Repository, private=False)
    for token, answer in [(None, "Username"), (outsider, "Fork it instead")]:
        clone = Clone(remote(site, team.repository, token), tmp_path / f"public {answer}")
        clone.commit("a", b"2")
        with pytest.raises(GitFailed, match=answer):
            clone.push()
    assert len(pushes()) == 1


def test_pushes_that_the_server_refuses_make_no_event(team, clone):
    sha = clone.commit("a", b"1")
    clone.push()
    for ref in ("refs/heads/--all", "refs/pull/1/head", os.fsdecode(b"refs/heads/caf\xe9")):
        with pytest.raises(GitFailed, match=r"is refused|Only branches and tags"):
            clone.git("push", "origin", f"HEAD:{ref}")
    with pytest.raises(GitFailed, match="remote rejected"):
        clone.push("main/inside")
    catch_up()
    assert pushes() == [("refs/heads/main", NO_OBJECT, sha)]


def test_racing_pushes_and_a_merge_form_one_chain(team, site, tmp_path):
    push_files(team.owner, team.repository, {"a": "1"})
    push_files(team.owner, team.repository, {"b": "1"}, "topic")
    owner, url = Api(team.owner), remote(site, team.repository, token_for(team.member))
    pull = owner.post(f"{team.repo_path}/pulls", title="B", head="topic", base="main").json()

    def land(name):
        clone = Clone(url, tmp_path / name)
        clone.commit(name, b"1")
        for _ in range(20):
            with suppress(GitFailed):
                clone.push()
                return
            clone.git("pull", "--rebase")

    with ThreadPoolExecutor() as pool:
        landing = pool.map(land, "xyz")
        assert owner.put(f"{team.repo_path}/pulls/{pull['number']}/merge").status_code == 200
        list(landing)
    chain = [(before, after) for ref, before, after in pushes() if ref == "refs/heads/main"]
    assert len(chain) == 5
    assert [before for before, _ in chain[1:]] == [after for _, after in chain[:-1]]
    assert Clone(url, tmp_path / "last").git("ls-files").split() == ["a", "b", "x", "y", "z"]


@pytest.mark.parametrize("mender", ["the worker", "the next push"])
def test_a_server_killed_after_the_ref_moved_still_yields_one_event(team, clone, processes, mender):
    sha = clone.commit("a", b"1")
    kill_when_a_ref_has_moved(team, processes.started[0])
    with pytest.raises(GitFailed):
        clone.push()
    assert (storage.read_refs(team.repository.git), pushes()) == ({"refs/heads/main": sha}, [])

    if mender == "the next push":
        push_files(team.owner, team.repository, {"b": "1"}, "other")
    wait_until(lambda: catch_up() or not everywhere(PushIntent))
    [event] = [each for each in events("push") if each.payload["ref"] == "refs/heads/main"]
    assert (event.payload["after"], event.actor_id) == (sha, str(team.member.pk))


def test_a_server_killed_in_a_merge_still_yields_one_merged(team, site, processes):
    push_files(team.owner, team.repository, {"a": "1"})
    push_files(team.owner, team.repository, {"b": "1"}, "topic")
    api = Api(team.owner)
    pull = api.post(f"{team.repo_path}/pulls", title="B", head="topic", base="main").json()
    path = f"{team.repo_path}/pulls/{pull['number']}"
    catch_up()

    kill_when_a_ref_has_moved(team, processes.started[0])
    with pytest.raises(requests.ConnectionError):
        headers = {"Authorization": f"token {token_for(team.member)}"}
        requests.put(f"{site}/api/v3{path}/merge", headers=headers, timeout=30)
    assert not api.get(path).json()["merged"]

    wait_until(lambda: catch_up() or events("merged"))
    catch_up()
    merged, tip = api.get(path).json(), storage.read_refs(team.repository.git)["refs/heads/main"]
    assert (merged["merge_commit_sha"], merged["merged_by"]["login"]) == (tip, team.member.login)
    assert (len(events("merged")), len(pushes())) == (1, 3)


def test_a_push_succeeds_though_the_database_goes_away_after_the_ref_moved(team):
    sha = push_files(team.owner, team.repository, {"a": "1"})
    with ExitStack() as outage, moving_refs(actor=team.member, repository=team.repository) as git:
        storage.move_ref(git, "refs/heads/late", sha)
        outage.enter_context(connected_as(PORT=free_port()))
    assert len(pushes()) == 1
    catch_up()
    assert pushes()[1:] == [("refs/heads/late", NO_OBJECT, sha)]


def test_a_push_over_the_limit_is_refused_even_if_it_is_compressed(team, client, monkeypatch):
    monkeypatch.setattr("forge.api.git_http.LARGEST_PUSH", 1024**2)
    login = {"Authorization": f"Basic {b64encode(token_for(team.member).encode()).decode()}"}
    url, body = f"/{team.repository}.git/git-receive-pack", bytes(1024**2 + 1)
    for sent, headers in [(body, {}), (gzip.compress(body), {"Content-Encoding": "gzip"})]:
        answer = client.post(url, sent, "application/octet-stream", headers=login | headers)
        assert (answer.status_code, answer.text) == (413, "That is over the limit of 1 MiB.\n")
    assert everywhere(PushIntent) == []
