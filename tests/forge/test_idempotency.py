from concurrent.futures import ThreadPoolExecutor
from datetime import timedelta

import pytest
from django.db import connection
from django.db.models.functions import Now

from forge.api.models import IdempotencyKey
from forge.issues.models import Comment
from outbox.models import OutboxEvent
from tests.support.api import Api
from tests.support.basics import everywhere
from tests.support.queue import change_rows, drain

KEY = {"Idempotency-Key": "key-1"}


def comment(api, team, body="Hello"):
    return api.call("post", team.comments_path, {"body": body}, **KEY)


def test_a_repeat_gets_the_first_answer_and_changes_nothing(team):
    api = Api(team.member)
    first, second = comment(api, team), comment(api, team)
    assert (second.status_code, second.json()) == (201, first.json())
    assert second["Idempotent-Replayed"] == "true"
    assert len(everywhere(Comment)) == len(everywhere(OutboxEvent)) == 1


def test_concurrent_repeats_make_one_change(team):
    def send(api):
        try:
            return comment(api, team).json()["id"]
        finally:
            connection.close()

    with ThreadPoolExecutor(8) as pool:
        ids = set(pool.map(send, [Api(team.member) for _ in range(8)]))
    assert ids == {each.pk for each in everywhere(Comment)}
    assert len(ids) == 1


def test_the_same_key_with_another_request_is_refused(team):
    api = Api(team.member)
    comment(api, team)
    assert comment(api, team, "Different").status_code == 422
    assert api.call("post", "/orgs", {"login": "elsewhere"}, **KEY).status_code == 422


def test_keys_are_per_user_and_a_refusal_does_not_use_one_up(team):
    assert comment(Api(team.member), team, "").status_code == 422
    assert comment(Api(team.member), team).json() != comment(Api(team.owner), team).json()
    assert len(everywhere(Comment)) == 2


def test_keys_expire_and_the_worker_deletes_them(team):
    for user in (team.member, team.owner):
        comment(Api(user), team)
    change_rows(IdempotencyKey, created_at=Now() - timedelta(hours=25))
    assert comment(Api(team.member), team, "Another").status_code == 201
    drain()
    assert [key.workspace_id for key in everywhere(IdempotencyKey)] == [team.member.pk]


def test_no_secret_is_stored(team, receiver):
    api, body = Api(team.owner), {"config": {"url": f"{receiver.url}/?key=hunter2"}}
    first, second = (api.call("post", f"{team.repo_path}/hooks", body, **KEY).json() for _ in "12")
    secret = first.pop("secret")
    assert second == first
    stored = str(everywhere(IdempotencyKey.objects.values()))
    assert [text for text in (secret, "hunter2", "key-1") if text in stored] == []


def test_creating_an_organization_is_idempotent_too(team):
    api = Api(team.member)
    first, second = (api.call("post", "/orgs", {"login": "fresh"}, **KEY) for _ in "12")
    assert (second.status_code, second.json()) == (201, first.json())


@pytest.mark.parametrize("delivered", [False, True])
def test_after_an_unknown_outcome_a_repeat_leaves_exactly_one_change(cuttable, team, delivered):
    api = Api(team.member)
    cuttable.cut(b"COMMIT", delivered=delivered, after=b'INSERT INTO "issues_comment"')
    unknown = comment(api, team)
    assert (unknown.status_code, unknown.json()["code"]) == (500, "outcome_unknown")
    repeat = comment(api, team)
    assert (repeat.status_code, repeat.has_header("Idempotent-Replayed")) == (201, delivered)
    assert len(everywhere(Comment)) == 1
