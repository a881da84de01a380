import re
from datetime import timedelta

import pytest
from django.contrib.admin.models import LogEntry
from django.contrib.auth.models import Permission
from django.db.models.functions import Now
from playwright.sync_api import expect

from outbox._worker.leases import Leases
from outbox._worker.selection import Selection
from outbox.admin import listing
from outbox.consumers import consumer
from outbox.events import publish
from outbox.models import OutboxEvent, OutboxJob, Pause, Worker
from tenancy.maintenance import maintenance
from tenancy.transaction import unit_of_work
from tests.factories import UserFactory
from tests.lab.acts import mark
from tests.lab.events import Poked, Rushed
from tests.lab.jobs import limited_errand
from tests.support.api import Api
from tests.support.basics import everywhere, wait_until
from tests.support.queue import (
    all_processed,
    drain,
    fill,
    only,
    poke,
    send_errand,
    states,
    traces,
)

EVENTS, JOBS = "/admin/outbox/outboxevent/", "/admin/outbox/outboxjob/"
OVERVIEW, PAUSES = "/admin/outbox/overview/", "/admin/outbox/pause/"
VIEWING = ["view_outboxevent", "view_outboxjob", "view_pause"]


@pytest.fixture
def admin(commits, client):
    client.force_login(UserFactory(admin=True))
    return client


def staff_with(client, *codenames):
    user = UserFactory(is_staff=True)
    user.user_permissions.set(Permission.objects.filter(codename__in=codenames))
    client.force_login(user)


def listed(admin, query):
    return [row.pk for row in admin.get(f"{EVENTS}?{query}").context["cl"].result_list]


def test_an_operator_goes_from_the_overview_to_the_error_and_mends_it(browser, processes):
    poke("", "needs:mended", "")
    processes.worker()
    wait_until(lambda: states(OutboxEvent) == {"processed": 2, "set_aside": 1})
    page = browser.page_of(UserFactory(admin=True))

    page.goto("/admin/")
    page.get_by_role("link", name="Overview").click()
    expect(page.get_by_role("heading", name="Needs attention")).to_be_visible()
    page.get_by_role("link", name="1 event is set aside.").click()
    page.locator("#result_list").get_by_role("link", name="lab.poked").click()
    expect(page.get_by_text("It was set aside after 1 failed attempt")).to_be_visible()
    expect(page.locator("details pre")).to_contain_text("PermanentError: mended is missing")

    mark("mended")
    page.get_by_role("button", name="Retry now").click()
    wait_until(all_processed)
    page.reload()
    expect(page.get_by_text("It was processed at")).to_be_visible()
    page.goto(OVERVIEW)
    expect(page.get_by_role("heading", name="Healthy")).to_be_visible()


def test_filters_and_search(admin):
    done, aside, retrying = poke("", "give_up", "fail")
    [other_type] = poke("", workspace="b", kind=Rushed)
    drain()
    with unit_of_work("b"):
        late, fresh = publish(Poked(), scope="project:7"), publish(Poked())
        past = Now() - timedelta(hours=2)
        OutboxEvent.objects.filter(pk=late).update(due_at=past, created_at=past)

    for query, expected in {
        "state=stuck": [late, retrying, aside],
        "state=set_aside": [aside],
        "state=waiting&since=1h": [fresh],
        "state=processed&consumer=lab.trace": [done],
        "name=lab.rushed": [other_type],
        "workspace=+b+": [fresh, late, other_type],
        "cause=lab.trace:+ValueError": [retrying],
        "q=project:7": [late],
        f"q=%23{aside}": [aside],
        "q=99999999999999999999999": [],
    }.items():
        assert listed(admin, query) == expected, query
    assert admin.get(f"{EVENTS}?since=soon").status_code == 302


@pytest.mark.parametrize("query", ["workspace=rare", "workspace=rare&state=waiting"])
def test_paging_through_a_search_that_runs_out_of_time_finds_every_row_once(
    admin, monkeypatch, query
):
    for name, value in {
        "PAGE": 3,
        "FIRST_WINDOW": 20,
        "LARGEST_WINDOW": 20,
        "MOST_BY_INDEX": 5,
    }.items():
        monkeypatch.setattr(listing, name, value)
    clock = iter(range(10**6))
    monkeypatch.setattr(listing, "monotonic", lambda: next(clock) * 0.06)
    for _ in range(3):
        fill("rare", 4)
        fill("common", 150)

    found, before, gave_up = [], "", False
    while before is not None:
        page = admin.get(f"{EVENTS}?{query}&before={before}").context["cl"]
        found += [row.pk for row in page.result_list]
        before, gave_up = page.older, gave_up or bool(page.gave_up_at)
    assert (
        found == [row.pk for row in everywhere(OutboxEvent.objects.filter(workspace="rare"))][::-1]
    )
    assert gave_up


def explanation(admin, model=OutboxEvent, index=0):
    url = f"{EVENTS if model is OutboxEvent else JOBS}{everywhere(model)[index].pk}/change/"
    return admin.get(url).context["explanation"]


def test_the_detail_page_says_why_an_event_waits(admin):
    poke("fail")
    assert "no worker is live" in explanation(admin)
    Leases("default", []).renew(listening=True)
    assert "no live worker handles type lab.poked" in explanation(admin)
    Worker.objects.update(handles=list(map(str, Selection().handles)))
    assert "waits its turn" in explanation(admin)
    drain()
    drain()
    assert re.search(
        r"backing off after 2 failed attempts, until .* UTC, \d+ s", explanation(admin)
    )
    Pause.objects.create(kind="workspace", name="a")
    assert "workspace a is paused" in explanation(admin)


def test_the_detail_page_says_why_a_job_waits(admin, processes):
    for key in ("k", None, None):
        send_errand("mark:in wait:never", job=limited_errand, key=key)
    processes.worker()
    wait_until(lambda: len(everywhere(OutboxJob.objects.exclude(worker_id=None))) == 2)
    send_errand(job=limited_errand, key="k")
    assert "It is running on worker" in explanation(admin, OutboxJob, 0)
    assert "Its lane is full" in explanation(admin, OutboxJob, 2)
    assert "has the same key and is running" in explanation(admin, OutboxJob, 3)


def test_an_event_links_to_its_jobs_deliveries_and_emails(admin, team, receiver):
    hook = {"config": {"url": f"{receiver.url}/?key=hunter2"}, "events": ["*"]}
    Api(team.owner).post(f"{team.repo_path}/hooks", **hook)
    Api(team.member).post(team.comments_path, body="Hello")
    drain()
    page = admin.get(f"{EVENTS}{everywhere(OutboxEvent)[-1].pk}/change/")
    assert [tuple(each) for each in page.context["consumers"]] == [
        ("forge.notifier", "done"),
        ("forge.webhook_fanout", "done"),
    ]
    assert f"Email to {team.owner}" in page.text
    links = re.findall(r'href="(/admin/(?:webhooks/delivery|outbox/outboxjob)/[^"]+)"', page.text)
    linked = [admin.get(link) for link in links]
    assert len(linked) >= 3
    assert {each.status_code for each in linked} == {200}
    assert not any("hunter2" in each.text for each in [page, *linked])


def test_an_error_is_shown_as_text(admin):
    [event_id] = poke("fail:<script>alert(1)</script>")
    drain()
    for url in (OVERVIEW, EVENTS, f"{EVENTS}{event_id}/change/"):
        assert "&lt;script&gt;alert" in admin.get(url).text
        assert "<script>alert" not in admin.get(url).text


def test_retrying_a_selection_and_everything_that_matches_is_logged(admin):
    first, *_ = poke("give_up", "give_up", "give_up")
    poke("give_up", workspace="b")
    drain()
    admin.post(EVENTS, {"action": "retry", "_selected_action": [first], "index": 0})
    assert states(OutboxEvent) == {"ready": 1, "set_aside": 3}

    assert "retry <b>2 events</b>" in admin.get(f"{EVENTS}retry/?workspace=a").text
    admin.post(f"{EVENTS}retry/?workspace=a")
    assert states(OutboxEvent) == {"ready": 3, "set_aside": 1}
    assert [
        (entry.object_id, entry.change_message) for entry in LogEntry.objects.order_by("pk")
    ] == [
        (str(first), "Retried."),
        (None, "Retried 2 events matching: workspace=a"),
    ]
    assert admin.get("/admin/").status_code == 200


def test_discarding_asks_first_and_spares_running_and_processed_rows(admin):
    ids = poke("", "give_up")
    drain()
    ids += poke("")
    with maintenance("a test leases a row"):
        OutboxEvent.objects.filter(pk=ids[2]).update(worker_id=1)

    form = {"action": "discard", "_selected_action": ids, "index": 0}
    question = admin.post(EVENTS, form, follow=True)
    assert "discard <b>1 event</b>" in question.text
    assert len(everywhere(OutboxEvent)) == 3
    admin.post(question.redirect_chain[-1][0])
    assert [row.pk for row in everywhere(OutboxEvent)] == [ids[0], ids[2]]
    assert LogEntry.objects.get().is_deletion()


@pytest.mark.parametrize("query", ["ids=", "ids=1;2", "workspce=a", "state=set-aside"])
def test_a_mistyped_filter_never_widens_an_action_to_everything(admin, query):
    poke("")
    assert admin.post(f"{EVENTS}discard/?{query}").status_code == 400
    assert len(everywhere(OutboxEvent)) == 1


@pytest.mark.parametrize(
    ("kind", "name", "meanwhile"),
    [
        ("consumer", "lab.trace", (0, 2, 2)),
        ("job", "lab.errand", (2, 2, 0)),
        ("workspace", "a", (1, 1, 1)),
    ],
)
def test_pausing_and_resuming_loses_nothing(admin, kind, name, meanwhile):
    others = []
    consumer(Poked, name="test.other")(others.append)
    assert admin.post(f"{PAUSES}add/", {"kind": kind, "name": f" {name} "}).status_code == 302
    for workspace in "ab":
        poke("", workspace=workspace)
        send_errand(workspace=workspace)
    drain()
    assert (len(traces()), len(others), len(traces("job"))) == meanwhile

    admin.post(
        PAUSES, {"action": "resume", "_selected_action": [Pause.objects.get().pk], "index": 0}
    )
    drain()
    assert (len(traces()), len(others), len(traces("job"))) == (2, 2, 2)
    assert {row.attempts for row in everywhere(OutboxEvent) + everywhere(OutboxJob)} == {0}
    assert [entry.object_repr for entry in LogEntry.objects.all()] == [f"{kind} {name}"] * 2


def test_a_running_worker_takes_up_a_pause_and_its_end(processes):
    processes.worker().ready()
    pause = Pause.objects.create(kind="consumer", name="lab.trace")
    wait_until(lambda: poke("") and states(OutboxEvent)["held"])
    pause.delete()
    wait_until(all_processed)
    assert len(traces()) == len(everywhere(OutboxEvent))


def test_pausing_a_name_that_does_not_exist_is_refused(admin):
    assert "Choose from" in admin.post(f"{PAUSES}add/", {"kind": "job", "name": "lab.erand"}).text
    assert not Pause.objects.exists()


@pytest.mark.parametrize(
    "granted", [None, "retry_outboxevent", "discard_outboxevent", "pause_work", "resume_work"]
)
def test_each_action_needs_its_own_permission(commits, client, granted):
    [event_id] = poke("give_up")
    drain()
    pause = Pause.objects.create(kind="workspace", name="x")
    staff_with(client, *VIEWING, granted)
    for url in (OVERVIEW, EVENTS, JOBS, PAUSES, f"{EVENTS}{event_id}/change/"):
        assert client.get(url).status_code == 200

    for verb in ("retry", "discard"):
        client.post(EVENTS, {"action": verb, "_selected_action": [event_id], "index": 0})
        client.post(f"{EVENTS}{verb}/?ids={event_id}")
    client.post(f"{PAUSES}add/", {"kind": "workspace", "name": "y"})
    client.post(PAUSES, {"action": "resume", "_selected_action": [pause.pk], "index": 0})

    happened = {
        "retry_outboxevent": states(OutboxEvent) == {"ready": 1},
        "discard_outboxevent": not states(OutboxEvent),
        "pause_work": Pause.objects.filter(name="y").exists(),
        "resume_work": not Pause.objects.filter(name="x").exists(),
    }
    assert [action for action, did in happened.items() if did] == ([granted] if granted else [])


def test_staff_without_the_view_permission_see_nothing(commits, client):
    [event_id] = poke("")
    staff_with(client)
    for url in (OVERVIEW, EVENTS, JOBS, PAUSES, f"{EVENTS}{event_id}/change/"):
        assert client.get(url).status_code == 403


def test_not_even_a_superuser_can_edit_a_payload(admin):
    [event_id] = poke("")
    before = only(OutboxEvent).payload
    for url in (f"{event_id}/change/", f"{event_id}/delete/", "add/"):
        assert admin.post(EVENTS + url, {"payload": "{}", "post": "yes"}).status_code == 403
    assert only(OutboxEvent).payload == before


@pytest.mark.django_db(transaction=True, databases=["default", "shard"])
def test_the_overview_switches_between_databases(admin):
    with unit_of_work("far", using="shard"):
        event_id = publish(Poked())
    assert listed(admin, "") == []
    assert (
        admin.get(f"{OVERVIEW}?database=shard").context["status"].queues["event"].counts["waiting"]
        == 1
    )
    assert listed(admin, "") == [event_id]
    admin.post(f"{PAUSES}add/", {"kind": "workspace", "name": "far"})
    assert (Pause.objects.using("shard").count(), Pause.objects.count()) == (1, 0)


def test_operators_see_and_type_a_workspaces_name(admin, team, settings):
    settings.OUTBOX_WORKSPACE_MODEL = "accounts.Account"
    [event_id] = poke("", workspace=team.org)
    for url in (OVERVIEW, EVENTS, f"{EVENTS}{event_id}/change/"):
        assert f"{team.org.pk} ({team.org})" in admin.get(url).text
    assert listed(admin, f"workspace={team.org.login.upper()}") == [event_id]
    assert (
        "No workspace has" in admin.post(f"{PAUSES}add/", {"kind": "workspace", "name": "x"}).text
    )
    admin.post(f"{PAUSES}add/", {"kind": "workspace", "name": team.org.login})
    assert Pause.objects.get().name == str(team.org.pk)
