from concurrent.futures import ThreadPoolExecutor
from functools import partial
from threading import Event

import pytest
from django.db import connection

from forge.issues.models import Comment
from forge.repos.models import Repository
from outbox._queue.registry import consumers, event_types
from outbox.consumers import consumer
from outbox.models import OutboxEvent, OutboxJob
from tenancy._registry import tenant_tables
from tests.factories import MembershipFactory, RepositoryFactory
from tests.forge.world import populate
from tests.support.api import Api
from tests.support.basics import everywhere
from tests.support.queue import all_processed, drain


@pytest.fixture
def heirs(team, rivals, receiver):
    """The owner also owns the rivals' organization, and both organizations have a hook."""
    MembershipFactory(workspace=rivals.org, user=team.owner, role="admin")
    for each, path in [(team, "former"), (rivals, "new")]:
        hook = {"config": {"url": f"{receiver.url}/{path}"}, "events": ["issue_comment"]}
        Api(team.owner).post(f"/orgs/{each.org}/hooks", **hook)
    drain()
    return rivals


def transfer(team, heirs):
    response = Api(team.owner).post(f"{team.repo_path}/transfer", new_owner=heirs.org.login)
    assert response.status_code == 202, response.text


def in_thread(function):
    try:
        return function()
    finally:
        connection.close()


def test_everything_under_the_repository_moves(team, heirs, receiver):
    populate(team, receiver, "words")
    transfer(team, heirs)
    left = {
        model._meta.label
        for model in tenant_tables().values()
        if model._meta.app_label in ("repos", "issues", "pulls", "notifications")
        and everywhere(model.objects.filter(workspace=team.org.pk))
    }
    assert left == {"repos.Repository"}  # The other one.
    assert (
        everywhere(Repository.objects.filter(pk=team.repository.pk))[0].workspace_id == heirs.org.pk
    )
    [thread] = Api(team.owner).get("/notifications").json()
    assert thread["subject"]["url"].count(f"/repos/{heirs.org}/{team.repository.name}/issues/") == 1
    assert Api(team.member).get("/notifications?all=true").json() == []
    [hook] = Api(team.owner).get(f"/repos/{heirs.org}/{team.repository.name}/hooks").json()
    assert not hook["active"]


@pytest.mark.parametrize("moment", ["waiting", "running"])
def test_an_event_reaches_the_new_owner_and_never_the_former(team, heirs, receiver, smtp, moment):
    def transfer_meanwhile(event):
        if event.workspace == str(team.org.pk):
            with ThreadPoolExecutor(1) as pool:
                pool.submit(in_thread, lambda: transfer(team, heirs)).result()

    consumer(event_types["issue.commented"], name="test.first")(transfer_meanwhile)
    for name in list(consumers)[:-1]:
        consumers[name] = consumers.pop(name)
    Api(team.member).post(team.comments_path, body="Just before")
    if moment == "waiting":
        transfer(team, heirs)
    drain()
    assert [(each.path, each.json["comment"]["body"]) for each in receiver.news] == [
        ("/new", "Just before")
    ]
    assert smtp.recipients == [team.owner.email]
    assert {event.attempts for event in everywhere(OutboxEvent)} == {0}


def test_mail_that_was_waiting_is_still_sent_but_a_delivery_to_the_former_owner_is_not(
    team, heirs, receiver, smtp
):
    Api(team.member).post(team.comments_path, body="Just before")
    drain("--only", "events")
    transfer(team, heirs)
    drain()
    assert (smtp.recipients, receiver.news, all_processed(OutboxJob)) == (
        [team.owner.email],
        [],
        True,
    )


def test_each_comment_that_races_a_transfer_is_refused_or_arrives(team, heirs, receiver):
    under_way = Event()

    def comment(api):
        statuses = []
        while 404 not in statuses and len(statuses) < 300:
            statuses.append(api.post(team.comments_path, body="Racing").status_code)
            under_way.set()
        return statuses

    with ThreadPoolExecutor(3) as pool:
        racers = [pool.submit(in_thread, partial(comment, Api(team.owner))) for _ in range(3)]
        under_way.wait(20)
        transfer(team, heirs)
    statuses = [status for racer in racers for status in racer.result()]
    drain()
    assert set(statuses) == {201, 404}
    assert [each.path for each in receiver.news] == ["/new"] * statuses.count(201)
    assert {each.workspace_id for each in everywhere(Comment)} == {heirs.org.pk}


@pytest.mark.parametrize("action", ["transfer", "forks"])
def test_it_needs_a_place_in_both_accounts_and_a_free_name(team, rivals, action):
    api, path = Api(team.owner), f"{team.repo_path}/{action}"
    body = dict.fromkeys(["new_owner", "organization"], rivals.org.login)
    assert api.post(path, **body).status_code == 403
    MembershipFactory(workspace=rivals.org, user=team.owner)
    RepositoryFactory(workspace=rivals.org, name=team.repository.name.upper())
    assert api.post(path, **body).json()["errors"][0]["code"] == "already_exists"
    assert (api.get(team.repo_path).status_code, everywhere(OutboxEvent)) == (200, [])
