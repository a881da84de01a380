from base64 import b64encode

import pytest
from gidgethub import sansio
from playwright.sync_api import expect
from standardwebhooks import Webhook

from forge.orgs.models import Membership
from outbox.testing import skip_backoff
from tenancy.transaction import unit_of_work
from tests.factories import MembershipFactory
from tests.support.api import Api
from tests.support.basics import everywhere
from tests.support.queue import drain
from webhooks import jobs
from webhooks.models import Delivery, Endpoint


def add_hook(team, receiver, parent=None, **config):
    body = {"config": {"url": receiver.url, **config}, "events": ["issue_comment"]}
    return Api(team.owner).post(f"{parent or team.repo_path}/hooks", **body).json()


def path_of(url):
    return url.partition("/api/v3")[2]


@pytest.mark.parametrize("kind", ["receiver", "tls_receiver"])
def test_a_ping_a_retry_and_a_rotation_verify_under_both_schemes(team, request, kind):
    receiver, api = request.getfixturevalue(kind), Api(team.owner)
    hook = add_hook(team, receiver)
    drain()
    receiver.answer = lambda handler: handler.reply(500)
    api.post(team.comments_path, body="Hello")
    drain()
    receiver.answer = lambda handler: handler.reply(200)
    api.patch(path_of(hook["url"]), config={"secret": "the next one"})
    skip_backoff()
    drain()

    events = []
    for sent, secret in zip(
        receiver.received, [hook["secret"]] * 2 + ["the next one"], strict=True
    ):
        Webhook(hook["secret"]).verify(sent.body, sent.headers)
        events.append(sansio.Event.from_http(sent.headers, sent.body, secret=secret))
    assert [event.event for event in events] == ["ping", "issue_comment", "issue_comment"]
    assert events[0].data["hook"]["id"] == events[0].data["hook_id"] == hook["id"]
    assert events[1].delivery_id == events[2].delivery_id


@pytest.mark.parametrize("in_organization", [False, True])
def test_the_hook_ping_delivery_and_redelivery_api(team, receiver, in_organization):
    api = Api(team.owner)
    hook = add_hook(team, receiver, in_organization and f"/orgs/{team.org}")
    url = path_of(hook["url"])
    assert "secret" not in api.get(url).text
    edited = api.patch(
        url, config=hook["config"], add_events=["Issues"], remove_events=["issue_comment"]
    )
    assert edited.json()["events"] == ["issues"]

    receiver.answer = lambda handler: handler.reply(418, b"A teapot")
    assert api.post(f"{url}/pings").status_code == 204
    drain()
    newest, _ = api.get(f"{url}/deliveries").json()
    detail = api.get(f"{url}/deliveries/{newest['id']}").json()
    assert (detail["status_code"], detail["response"]["payload"]) == (418, "A teapot")
    assert detail["request"]["headers"]["X-GitHub-Delivery"] == detail["guid"]

    receiver.answer = lambda handler: handler.reply(200)
    assert api.post(f"{url}/deliveries/{newest['id']}/attempts").status_code == 202
    drain()
    again = api.get(f"{url}/deliveries").json()[0]
    assert (again["guid"], again["status"], again["redelivery"]) == (newest["guid"], "OK", True)
    assert api.delete(url).status_code == 204
    assert api.get(url).status_code == 404


def test_a_hook_stops_when_its_creator_loses_access_until_another_owner_takes_it_on(team, receiver):
    url = path_of(add_hook(team, receiver)["url"])
    successor = Api(MembershipFactory(workspace=team.org, role="admin").user)
    successor.post(team.comments_path, body="Private")
    drain("--only", "events")
    with unit_of_work(team.org):
        Membership.objects.filter(user=team.owner).delete()
    drain()
    assert (receiver.received, successor.get(url).json()["active"]) == ([], False)

    successor.patch(url, active=True)
    successor.post(team.comments_path, body="Approved")
    drain()
    assert [each.json["comment"]["body"] for each in receiver.news] == ["Approved"]


def test_a_customer_adds_an_endpoint_sees_a_failure_and_redelivers(
    team, receiver, browser, processes
):
    receiver.answer = lambda handler: handler.reply(500, b"Out of cheese")
    page = browser.page_of(team.owner)
    page.goto(f"/{team.repository}/settings/hooks/")
    page.get_by_role("link", name="Add endpoint").click()
    page.get_by_label("URL").fill(receiver.url)
    page.get_by_role("button", name="Add endpoint").click()
    secret = page.locator("#secret").inner_text()
    assert processes.worker("--once").wait() == 0

    page.get_by_role("link", name="Go to the endpoint").click()
    expect(page.get_by_text("Failing")).to_be_visible()
    page.get_by_role("link", name="ping").click()
    expect(page.get_by_text("Out of cheese")).to_be_visible()

    receiver.answer = lambda handler: handler.reply(200)
    page.get_by_role("button", name="Redeliver").click()
    expect(page.get_by_text("It will be sent again")).to_be_visible()
    assert processes.worker("--once").wait() == 0
    page.reload()
    expect(page.get_by_text("Delivered")).to_be_visible()
    Webhook(secret).verify(receiver.received[-1].body, receiver.received[-1].headers)


def test_switching_a_hook_off_and_on_does_not_take_it_from_its_creator(team, receiver):
    url = path_of(add_hook(team, receiver)["url"])
    other = Api(MembershipFactory(workspace=team.org, role="admin").user)
    for active in (False, True):
        other.patch(url, active=active)
    other.delete(f"/orgs/{team.org}/members/{team.owner}")
    other.post(team.comments_path, body="Private")
    drain()
    assert (receiver.received, other.get(url).json()["active"]) == ([], False)


def test_an_endpoint_that_refuses_one_kind_of_event_does_not_use_up_its_attempts(team, receiver):
    Api(team.owner).post(f"{team.repo_path}/hooks", config={"url": receiver.url}, events=["*"])
    drain()
    receiver.answer = lambda handler: handler.reply(
        503 if handler.headers["X-GitHub-Event"] == "label" else 200
    )
    owner = Api(team.owner)
    for name in "abc":
        owner.post(f"{team.repo_path}/labels", name=name)
    drain()
    [endpoint] = everywhere(Endpoint)
    for _ in range(12):  # As each success does, once failures have slowed it.
        with unit_of_work(team.org):
            jobs.deliver.unthrottle(endpoint)
            jobs.catch_up(endpoint, everything=False)
        drain()
    refused = everywhere(Delivery.objects.filter(message__name="label"))
    assert {each.state for each in refused} == {"pending"}
    assert max(each.failures for each in refused) <= 2


@pytest.mark.parametrize(
    ("login", "sent"), [("u:p€ss", "u:p€ss".encode()), ("u:%ff", b"u:\xff"), ("token", b"token:")]
)
def test_a_login_in_the_url_is_sent_as_typed(team, receiver, login, sent):
    url = receiver.url.replace("//", f"//{login}@")
    Api(team.owner).post(f"{team.repo_path}/hooks", config={"url": url})
    drain()
    [ping] = receiver.received
    assert ping.headers["authorization"] == f"Basic {b64encode(sent).decode()}"


def test_a_misspelt_event_is_refused_but_one_that_only_github_sends_is_not(team, receiver):
    api, path, config = Api(team.owner), f"{team.repo_path}/hooks", {"url": receiver.url}
    refused = api.post(path, config=config, events=["isues"])
    assert (refused.status_code, "No event matches isues" in refused.text) == (422, True)
    hook = api.post(path, config=config, events=["check_run", " Push"]).json()
    assert api.patch(f"{path}/{hook['id']}", add_events=["pushes"]).status_code == 422
    assert api.patch(f"{path}/{hook['id']}", remove_events=["PUSH"]).json()["events"] == [
        "check_run"
    ]


@pytest.mark.parametrize(
    ("time", "status"), [("2020-01-01T00:00+23:00", 302), ("0001-01-01T00:00+23:00", 422)]
)
def test_a_time_with_an_outlandish_offset_breaks_no_form(team, receiver, client, time, status):
    hook = Api(team.owner).post(f"{team.repo_path}/hooks", config={"url": receiver.url}).json()
    client.force_login(team.owner)
    recover = f"/{team.repository}/settings/hooks/{hook['id']}/recover/"
    assert client.post(recover, {"since": time}).status_code == status
    assert client.post("/notifications/read/", {"up_to": time}).status_code == 302
