"""The bytes that reach a real SMTP server, and what happens when it misbehaves."""

import re
import socket

import pytest
from django.test import Client

from notifications import smtp as sender
from outbox.models import OutboxJob
from outbox.testing import skip_backoff
from tests.factories import MembershipFactory
from tests.support.api import Api
from tests.support.queue import change_rows, drain, only, states
from tests.support.tabs import Tab


def comment(team, body="Hello"):
    return Api(team.member).post(team.comments_path, body=body).json()


def retry():
    skip_backoff()
    drain()


def test_mail_is_threaded_in_text_and_html_with_its_reason_and_a_way_out(team, smtp, settings):
    settings.SITE_URL = "https://a-forge-whose-host-name-is-long-enough-to-need-folding.example.com"
    comment(team, "**Grüße** <b>raw</b>\n" + "long" * 600)
    comment(team, "Again")
    drain()
    first, second = sorted(smtp.messages, key=lambda mail: "Again" in mail.get_body().get_content())

    assert first["Subject"] == f"[{team.repository}] {team.issue.title} (#{team.issue.number})"
    assert first["From"].addresses[0].display_name == team.member.login
    assert first["Message-ID"] != second["Message-ID"]
    assert first["In-Reply-To"] == first["References"] == second["In-Reply-To"]
    assert (first["Auto-Submitted"], first["X-Notification-Reason"]) == ("auto-generated", "author")
    text, html = (first.get_body([kind]).get_content() for kind in ("plain", "html"))
    assert "**Grüße** <b>raw</b>" in text
    assert "because you started the thread" in text
    assert "<strong>Grüße</strong> &lt;b&gt;" in html

    wire = smtp.envelopes[0].content
    head = re.sub(rb"\r\n[ \t]", b" ", wire.partition(b"\r\n\r\n")[0]).decode()
    assert max(map(len, wire.splitlines())) <= 998
    for name in ("Message-ID", "In-Reply-To", "List-Unsubscribe", "List-Id"):
        assert re.search(rf"^{name}: +(\S+ )?<[!-;=?-~]+>\r?$", head, re.M), name
    assert "=?" not in head
    assert "List-Unsubscribe-Post: List-Unsubscribe=One-Click" in head


@pytest.mark.parametrize(
    "title",
    [
        "Hi\r\nBcc: thief@example.test",
        "Hi\u2028Bcc: thief@example.test",
        "=?utf-8?q?=0D=0ABcc:_t@example.test?=",
    ],
)
def test_a_title_cannot_add_a_header(team, smtp, title):
    change_rows(type(team.issue), title=title)
    comment(team)
    drain()
    [mail] = smtp.messages
    assert (smtp.recipients, mail["Bcc"], len(mail["Subject"].splitlines())) == (
        [team.owner.email],
        None,
        1,
    )


def test_a_scanners_get_changes_nothing_and_one_click_unsubscribes(team, smtp):
    comment(team)
    drain()
    link, stranger = (
        smtp.messages[0]["List-Unsubscribe"].strip(" <>"),
        Client(enforce_csrf_checks=True),
    )
    page = stranger.get(link)
    assert (page.status_code, team.issue.title in page.text) == (200, False)
    comment(team)
    drain()
    assert len(smtp.envelopes) == 2

    assert stranger.post(link.replace(":", ":x", 3), {}).status_code == 404
    assert stranger.post(link, {"List-Unsubscribe": "One-Click"}).status_code == 200
    comment(team)
    drain()
    assert len(smtp.envelopes) == 2


@pytest.mark.parametrize(("choice", "mails"), [("all", 2), ("participating", 1), ("none", 0)])
@pytest.mark.parametrize("chosen", ["before fan-out", "before sending"])
def test_a_user_chooses_what_is_mailed(team, smtp, client, choice, mails, chosen):
    Api(team.owner).put(f"{team.repo_path}/subscription")
    comment(team)
    Api(team.member).post(f"{team.repo_path}/issues", title="Only watched")
    if chosen == "before sending":
        drain("--only", "events")
    client.force_login(team.owner)
    Tab(client, "/notifications/preferences/").submit(email=choice)
    drain()
    assert (len(smtp.envelopes), len(Api(team.owner).get("/notifications").json())) == (mails, 2)


def test_mail_about_what_was_deleted_meanwhile_is_not_sent(team, smtp):
    posted = comment(team)
    drain("--only", "events")
    Api(team.member).delete(f"{team.repo_path}/issues/comments/{posted['id']}")
    drain()
    assert smtp.envelopes == []


def test_connections_are_reused(team, smtp):
    for _ in range(30):
        comment(team)
    drain()
    assert (len(smtp.envelopes), len(smtp.peers) <= sender.CONNECTIONS) == (30, True)


@pytest.mark.parametrize(
    ("reply", "fate"), [("451 Later", "scheduled"), ("550 No such user", "set_aside")]
)
def test_one_of_five_recipients_fails_and_the_others_get_one_copy_each(team, smtp, reply, fate):
    unlucky, *others = (MembershipFactory(workspace=team.org).user for _ in range(4))
    smtp.refuse[unlucky.email] = reply
    comment(team, " ".join(f"@{user}" for user in (unlucky, *others)))
    drain()
    assert states(OutboxJob) == {"processed": 4, fate: 1}
    smtp.refuse.clear()
    retry()
    reached = [team.owner, *others, *([unlucky] if fate == "scheduled" else [])]
    assert smtp.recipients == sorted(user.email for user in reached)


def test_a_refused_login_keeps_the_mail_and_is_reported(team, smtp, settings):
    settings.EMAIL_HOST_USER, settings.EMAIL_HOST_PASSWORD = "forge", "wrong"
    comment(team)
    drain()
    job = only(OutboxJob)
    assert (job.state, job.cause, "535" in job.last_error) == (
        "scheduled",
        "SMTPAuthenticationError",
        True,
    )
    settings.EMAIL_HOST_PASSWORD = "right"
    retry()
    assert smtp.recipients == [team.owner.email]


def test_a_server_that_says_nothing_times_out_even_with_no_timeout_set(
    team, smtp, settings, monkeypatch
):
    monkeypatch.setattr(sender, "DEFAULT_TIMEOUT", 0.2)
    with socket.create_server(("127.0.0.1", 0)) as silent:
        settings.EMAIL_PORT, settings.EMAIL_TIMEOUT = silent.getsockname()[1], None
        comment(team)
        drain()
    assert "timed out" in only(OutboxJob).last_error


def test_a_repeat_after_a_dropped_connection_keeps_its_message_id(team, smtp):
    smtp.after_data = lambda server: server.transport.abort()
    comment(team)
    drain()
    smtp.after_data = lambda server: "250 OK"
    retry()
    first, second = smtp.messages
    assert first["Message-ID"] == second["Message-ID"]
