"""Who hears, through the forge."""

from datetime import timedelta

import pytest
from django.db import connection
from django.db.models.functions import Now
from django.test.utils import CaptureQueriesContext
from hypothesis import given, settings
from hypothesis import strategies as st

from forge.consumers.notifier import notifier
from forge.issues.comments import add_comment
from forge.issues.events import IssueCommented
from forge.orgs.models import Membership
from forge.repos.following import set_subscription, set_watch
from notifications import audience, telling
from notifications.inbox import Inbox
from notifications.models import Message, Notification
from outbox.consumers import Envelope
from outbox.models import OutboxEvent, OutboxJob
from tenancy.maintenance import maintenance
from tenancy.transaction import unit_of_work
from tests.conftest import Team
from tests.factories import CommentFactory, IssueFactory, MembershipFactory, UserFactory
from tests.support.api import Api
from tests.support.basics import everywhere
from tests.support.git import push_files
from tests.support.queue import change_rows, drain, only


def heard(mailoutbox):
    """Drain, and return who was mailed since the last call, and why."""
    drain()
    mails = sorted(
        (mail.to[0].partition("@")[0], mail.extra_headers["X-Notification-Reason"])
        for mail in mailoutbox
    )
    mailoutbox.clear()
    assert len(mails) == len(dict(mails)), mails
    return dict(mails)


def members(team, *names):
    return [Api(MembershipFactory(workspace=team.org, user__login=name).user) for name in names]


def test_the_author_assignees_commenters_mentioned_and_watchers_hear_but_never_the_actor(
    team, mailoutbox
):
    actor, _, commenter, _, watcher, _ = members(
        team, "actor", "assignee", "commenter", "named", "watcher", "idle"
    )
    for api in (actor, watcher):
        api.put(f"{team.repo_path}/subscription")
    actor.post(f"{team.issue_path}/assignees", assignees=["assignee"])
    assert heard(mailoutbox) == {"assignee": "assign"}
    commenter.post(team.comments_path, body="First")
    heard(mailoutbox)

    actor.post(team.comments_path, body="@named @actor @nobody")
    everyone = {
        "assignee": "assign",
        "commenter": "comment",
        "named": "mention",
        "watcher": "subscribed",
    }
    assert heard(mailoutbox) == everyone | {team.owner.login: "author"}
    actor.patch(team.issue_path, state="closed")
    assert heard(mailoutbox) == everyone | {team.owner.login: "author"}


def test_an_edit_tells_only_those_newly_mentioned_even_if_both_events_wait(team, mailoutbox):
    actor, *_ = members(team, "actor", "first", "second")
    url = actor.post(team.comments_path, body="@first").json()["url"].partition("/api/v3")[2]
    actor.patch(url, body="@first @second")
    actor.patch(url, body="@FIRST and @second.")
    assert heard(mailoutbox) == {
        "first": "mention",
        "second": "mention",
        team.owner.login: "author",
    }


def test_a_published_release_tells_watchers_and_a_draft_nobody(team, mailoutbox):
    [watcher], owner = members(team, "watcher"), Api(team.owner)
    watcher.put(f"{team.repo_path}/subscription")
    push_files(team.owner, team.repository, {"a": "1"})
    draft = owner.post(
        f"{team.repo_path}/releases", tag_name="v1", body="@watcher", draft=True
    ).json()
    assert heard(mailoutbox) == {}
    owner.patch(f"{team.repo_path}/releases/{draft['id']}", draft=False, body="Notes")
    assert heard(mailoutbox) == {"watcher": "subscribed"}
    assert watcher.get("/notifications").json()[0]["subject"]["type"] == "Release"


def test_ignoring_a_repository_silences_even_mentions(team, mailoutbox):
    Api(team.owner).put(f"{team.repo_path}/subscription", ignored=True)
    Api(team.member).post(team.comments_path, body=f"@{team.owner}")
    assert heard(mailoutbox) == {}


def test_a_mention_does_not_undo_a_mute_that_came_after_it(team, mailoutbox, client):
    Api(team.member).post(team.comments_path, body=f"@{team.owner}")
    client.force_login(team.owner)
    client.post(f"{team.issue.get_absolute_url()}/subscription", {"muted": "true"})
    Api(team.member).post(team.comments_path, body="More")
    assert heard(mailoutbox) == {}


@pytest.mark.parametrize("parent", ["repository", "organization"])
def test_owners_hear_that_a_hook_was_disabled(team, receiver, mailoutbox, client, parent):
    receiver.answer = lambda handler: handler.reply(410)
    path = team.repo_path if parent == "repository" else f"/orgs/{team.org}"
    api = Api(team.owner)
    api.post(f"{path}/hooks", config={"url": receiver.url})
    assert heard(mailoutbox) == {team.owner.login: "owner"}
    client.force_login(team.owner)
    [thread] = client.get("/notifications/").context["page"]
    assert "410 Gone" in client.get(thread.url).text
    assert api.client.get(api.get("/notifications").json()[0]["subject"]["url"]).status_code == 200


def test_new_activity_makes_a_thread_unread_but_a_late_event_does_not(team):
    commenter, owner = Api(team.member), Api(team.owner)
    commenter.post(team.comments_path, body="Slow")
    change_rows(OutboxEvent, state="set_aside")
    commenter.post(team.comments_path, body="Quick")
    drain()
    owner.put("/notifications")
    change_rows(OutboxEvent, state="ready")
    drain()
    assert only(Notification).state == "read"
    owner.delete(f"/notifications/threads/{only(Notification).pk}")
    commenter.post(team.comments_path, body="New")
    drain()
    assert only(Notification).state == "unread"


def test_after_losing_access_nothing_shows_in_the_inbox_the_api_or_the_count(team, rivals, client):
    MembershipFactory(workspace=rivals.org, user=team.member)
    for each in (team, rivals):
        Api(each.owner).post(each.comments_path, body=f"@{team.member}")
    drain()
    api = Api(team.member)
    assert len(api.get("/notifications").json()) == 2
    [lost] = api.get(f"{team.repo_path}/notifications").json()
    Api(team.owner).delete(f"/orgs/{team.org}/members/{team.member}")

    client.force_login(team.member)
    page, listing = client.get("/notifications/").text, api.get("/notifications?per_page=1")
    assert (f"{team.issue.title} (" in page, '<span class="count">1<' in page) == (False, True)
    assert ([t["repository"]["id"] for t in listing.json()], "Link" in listing) == (
        [rivals.repository.pk],
        False,
    )
    assert api.get(f"/notifications/threads/{lost['id']}").status_code == 404


def watch(team, count):
    change_rows(type(team.repository), private=False)
    users = UserFactory.create_batch(count)
    for user in users:
        Api(user).put(f"{team.repo_path}/subscription")
    return users


def test_many_watchers_are_told_by_a_job_once_each_however_often_it_runs(
    team, mailoutbox, monkeypatch
):
    monkeypatch.setattr(audience, "MOST_WATCHERS", 5)
    monkeypatch.setattr(audience, "HANDFUL", 5)
    monkeypatch.setattr(telling, "WATCHERS_AT_A_TIME", 4)
    actor, named, muted, *others = watch(team, 12)
    with unit_of_work(team.org):
        set_subscription(
            actor=muted, repository=team.repository, thread=team.issue.thread, muted=True
        )
    Api(actor).post(team.comments_path, body=f"@{named}")
    expected = {user.login: "subscribed" for user in others}
    assert heard(mailoutbox) == expected | {named.login: "mention", team.owner.login: "author"}

    with maintenance("a test runs jobs again"):
        assert OutboxJob.objects.filter(name=telling.tell_watchers.name).update(state="ready") == 3
    assert heard(mailoutbox) == {}


def test_the_queries_for_a_batch_do_not_grow_with_its_events_or_recipients(commits):
    def queries(teams, watchers):
        events = []
        for team in [Team() for _ in range(teams)]:
            watch(team, watchers)
            for comment in CommentFactory.create_batch(teams, issue=team.issue):
                payload = IssueCommented(issue_id=team.issue.pk, comment_id=comment.pk)
                keys = (str(team.org.pk), comment.author_id, str(team.repository.pk))
                events.append(Envelope(comment.pk, *keys, comment.created_at, payload))
        with (
            unit_of_work(event.workspace for event in events),
            CaptureQueriesContext(connection) as found,
        ):
            notifier(events)
        return len(found)

    assert queries(1, 1) == queries(4, 6)
    assert len(everywhere(Notification)) > 30


def test_messages_are_pruned_but_not_while_their_mail_could_be_retried(team, smtp):
    smtp.refuse[team.owner.email] = "550 No"
    Api(team.member).post(team.comments_path, body="Bounces")
    Api(team.owner).post(team.comments_path, body="Arrives")
    drain()
    change_rows(Message, created_at=Now() - timedelta(days=15))
    drain()
    assert "Bounces" in only(Message).text


PEOPLE = range(4)
person = st.sampled_from(PEOPLE)
STEPS = st.one_of(
    st.tuples(st.just("comment"), person, st.sets(person, max_size=2)),
    st.tuples(st.just("comment"), person, st.just(set())),
    st.tuples(
        st.sampled_from(["mute", "subscribe", "watch", "ignore", "revoke", "restore", "repeat"]),
        person,
    ),
)


class Model:
    """Who should hear, with none of the machinery. Person 0 wrote the issue."""

    def __init__(self):
        self.inside, self.subscribed, self.muted = set(PEOPLE), {0}, set()
        self.watching, self.ignoring, self.mails = set(), set(), []

    def apply(self, action, who, mentioned=None):
        if action == "comment":
            joining = {who, *mentioned} & self.inside
            self.subscribed |= joining
            self.muted -= joining
            deaf = self.muted | self.ignoring | {who}
            self.mails += (self.subscribed | self.watching) & self.inside - deaf
        for adding, removing, group in [
            (["mute"], ["subscribe"], self.muted),
            (["subscribe"], [], self.subscribed),
            (["watch"], ["ignore"], self.watching),
            (["ignore"], ["watch"], self.ignoring),
            (["restore"], ["revoke"], self.inside),
        ]:
            group |= {who} if action in adding else set()
            group -= {who} if action in removing else set()


@pytest.mark.slow
@settings(max_examples=25)
@given(st.lists(STEPS, min_size=4, max_size=14))
def test_random_histories_agree_with_a_simple_model(commits, mailoutbox, steps):
    issue = IssueFactory()
    org, repository = issue.workspace, issue.repository
    users = [issue.author, *UserFactory.create_batch(3)]
    for user in users:
        MembershipFactory(workspace=org, user=user)
    mailoutbox.clear()
    model = Model()

    for action, who, *mentioned in steps:
        if who not in model.inside and action not in ("restore", "repeat"):
            continue
        if action != "comment":
            drain()  # Runs of comments reach the worker as one batch.
        model.apply(action, who, *mentioned)
        acting = {"actor": users[who], "repository": repository}
        with unit_of_work(org):
            if action == "comment":
                body = " ".join(["Hi", *(f"@{users[n]}" for n in mentioned[0])])
                add_comment(actor=users[who], issue=issue, body=body)
            elif action in ("mute", "subscribe"):
                set_subscription(**acting, thread=issue.thread, muted=action == "mute")
            elif action in ("watch", "ignore"):
                set_watch(**acting, watch="watching" if action == "watch" else "ignoring")
            elif action == "revoke":
                Membership.objects.filter(user=users[who]).delete()
            elif action == "restore":
                Membership.objects.get_or_create(workspace=org, user=users[who], role="member")
            else:
                OutboxEvent.objects.update(state="ready", done=[])
    drain()

    assert sorted(mail.to[0] for mail in mailoutbox) == sorted(users[n].email for n in model.mails)
    assert {n for n in PEOPLE if Inbox(users[n]).count()} == set(model.mails) & model.inside


def test_muting_a_thread_stops_mail_that_is_already_queued(team, mailoutbox):
    owner = Api(team.owner)
    Api(team.member).post(team.comments_path, body="News")
    drain("--only", "events")
    [thread] = owner.get("/notifications").json()
    owner.put(f"/notifications/threads/{thread['id']}/subscription", ignored=True)
    assert heard(mailoutbox) == {}
