"""One comment, from the API to an inbox, an email and a signed webhook."""

import pytest
from gidgethub import sansio
from standardwebhooks import Webhook

from forge.issues.comments import add_comment
from forge.issues.models import Comment
from forge.orgs.models import Membership
from notifications.models import Notification
from outbox.models import OutboxEvent, OutboxJob
from tenancy.transaction import unit_of_work
from tests.support.api import Api
from tests.support.basics import everywhere
from tests.support.queue import all_processed, change_rows, drain, only
from webhooks.models import Delivery


def add_hook(team, receiver, path=None, **config):
    body = {"config": {"url": f"{receiver.url}/{team.org}", **config}, "events": ["*"]}
    response = Api(team.owner).post(f"{path or team.repo_path}/hooks", **body)
    assert response.status_code == 201, response.text
    return response.json()


def test_a_comment_reaches_an_inbox_an_email_and_a_signed_webhook(team, receiver, smtp):
    hook = add_hook(team, receiver, secret="free text")
    comment = Api(team.member).post(team.comments_path, body="Grüße, 世界").json()
    drain()

    [thread] = Api(team.owner).get("/notifications").json()
    assert (thread["reason"], thread["unread"]) == ("author", True)
    assert team.issue.title in thread["subject"]["title"]
    assert Api(team.member).get("/notifications").json() == []

    [mail] = smtp.messages
    assert smtp.recipients == [team.owner.email]
    assert "Grüße, 世界" in mail.get_body(["plain"]).get_content()

    [request] = receiver.news
    payload = Webhook(hook["secret"]).verify(request.body, request.headers)
    github = sansio.Event.from_http(request.headers, request.body, secret="free text")
    assert (github.event, payload["action"], payload["comment"]) == (
        "issue_comment",
        "created",
        comment,
    )
    assert github.delivery_id == request.headers["webhook-id"] == str(everywhere(Delivery)[-1].guid)
    assert all_processed()
    assert all_processed(OutboxJob)


def test_a_rollback_leaves_no_comment_and_no_event(team):
    with pytest.raises(ZeroDivisionError), unit_of_work(team.org):
        add_comment(actor=team.member, issue=team.issue, body="Never mind")
        raise ZeroDivisionError
    assert everywhere(Comment) == everywhere(OutboxEvent) == []


def test_an_event_whose_comment_was_deleted_is_skipped(team, receiver, smtp):
    add_hook(team, receiver)
    api = Api(team.member)
    comment = api.post(team.comments_path, body="A password, by mistake").json()
    assert api.delete(f"{team.repo_path}/issues/comments/{comment['id']}").status_code == 204
    drain()

    assert all_processed()
    assert everywhere(Notification) == smtp.envelopes == []
    [request] = receiver.news
    assert (request.json["action"], request.json["comment"]["body"]) == ("deleted", "")


def test_consuming_an_event_twice_tells_nobody_twice(team, receiver, smtp):
    add_hook(team, receiver)
    Api(team.member).post(team.comments_path, body="Once")
    drain()
    change_rows(Notification, state="read")
    change_rows(OutboxEvent, state="ready", done=[])
    drain()
    assert (len(receiver.news), len(smtp.envelopes)) == (1, 1)
    assert only(Notification).state == "read"


def test_a_mixed_batch_keeps_each_tenants_news_to_itself(team, rivals, receiver, smtp):
    for each in (team, rivals):
        add_hook(each, receiver, f"/orgs/{each.org}")
        Api(each.member).post(each.comments_path, body=f"For {each.org}")
    drain()
    heard = {request.path: request.json["comment"]["body"] for request in receiver.news}
    assert heard == {f"/{each.org}": f"For {each.org}" for each in (team, rivals)}
    inboxes = {(row.user_id, row.workspace) for row in everywhere(Notification)}
    assert inboxes == {(each.owner.pk, str(each.org.pk)) for each in (team, rivals)}


@pytest.mark.parametrize(
    "drained", [[], ["--only", "events"]], ids=["before fan-out", "before send"]
)
def test_someone_who_lost_access_hears_nothing(team, smtp, drained):
    Api(team.member).post(team.comments_path, body="Private")
    if drained:
        drain(*drained)
    with unit_of_work(team.org):
        Membership.objects.filter(user=team.owner).delete()
    drain()
    assert Api(team.owner).get("/notifications").json() == smtp.envelopes == []
