"""The library by itself, with its own layout and none of the forge's answers."""

import pytest
from django.urls import include, path

from notifications.fanout import Notice, notify
from notifications.host import Host
from notifications.models import Notification
from notifications.subscriptions import Topic, subscribe
from outbox.consumers import batch_consumer
from outbox.events import publish
from tenancy.transaction import unit_of_work
from tests.factories import UserFactory
from tests.lab.events import Poked
from tests.support.basics import everywhere
from tests.support.queue import drain, only

pytestmark = pytest.mark.urls(__name__)
urlpatterns = [path("news/", include("notifications.urls"))]


class OpenHost(Host):
    def site_url(self):
        return "https://shop.example"

    def permitted(self, readers):
        return readers


@pytest.fixture
def announce(commits, settings):
    settings.NOTIFICATIONS_HOST = f"{__name__}.OpenHost"
    settings.INSTALLED_APPS = [app for app in settings.INSTALLED_APPS if app != "forge.web"]

    @batch_consumer(Poked, name="test.notify")
    def consume(events):
        wording = {"thread": "order", "url": "https://shop.example/1", "text": "<paid>"}
        notify([Notice(event=event, title=f"Of {event.workspace}", **wording) for event in events])

    def announce(workspace, user):
        with unit_of_work(workspace):
            subscribe(user, Topic(workspace, 7))
            publish(Poked(), scope=7)

    return announce


def test_a_mixed_batch_with_identical_scopes_and_threads_stays_apart(announce, mailoutbox):
    users = {workspace: UserFactory() for workspace in "ab"}
    for workspace, user in users.items():
        announce(workspace, user)
    drain()
    inboxes = {(row.workspace, row.user_id, row.title) for row in everywhere(Notification)}
    assert inboxes == {(workspace, user.pk, f"Of {workspace}") for workspace, user in users.items()}
    assert {(m.subject, m.to[0]) for m in mailoutbox} == {
        (f"Of {w}", u.email) for w, u in users.items()
    }
    assert "&lt;paid&gt;" in mailoutbox[0].alternatives[0].content


def test_the_inbox_marks_mutes_and_spares_what_came_after_it_was_drawn(
    announce, client, mailoutbox
):
    user = UserFactory()
    client.force_login(user)
    drawn_at = client.get("/news/").context["now"]
    announce("a", user)
    drain()
    client.post("/news/read/", {"up_to": drawn_at})
    page = client.get("/news/?show=unread")
    assert ("Of a" in page.text, "plain_page.css" in page.text) == (True, True)
    client.post("/news/read/", {"up_to": page.context["now"]})
    assert only(Notification).state == "read"

    client.post(f"/news/{only(Notification).pk}/", {"action": "mute"})
    announce("a", user)
    drain()
    assert (only(Notification).state, len(mailoutbox)) == ("done", 1)
