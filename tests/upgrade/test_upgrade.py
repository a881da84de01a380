"""A database and a DATA_DIR that release 0.1.0 made migrate to this code, and lose nothing.

The tests share one upgrade, so none of them may change what another looks at.
"""

from copy import deepcopy

import pytest
from standardwebhooks import Webhook

from tests.support.git import Clone, GitFailed, remote
from tests.support.machine import Machine
from tests.support.receiver import Receiver
from tests.upgrade.changes import CHANGES
from tests.upgrade.old_data_dir import FACTS, query, read_everything, rebuild
from tests.upgrade.upgrading import Forge, browser, keep_database_up, manage


@pytest.fixture(scope="module")
def machine(tmp_path_factory):
    machine = Machine(tmp_path_factory.mktemp("upgrade"))
    yield machine
    machine.switch_off()


@pytest.fixture(scope="module")
def before(machine):
    return rebuild(machine)


@pytest.fixture(scope="module")
def migrated(machine, before):
    """What the database holds after `migrate`, before anything has run."""
    keep_database_up(machine)
    manage(machine, "migrate")
    return read_everything(machine)


@pytest.fixture(scope="module")
def forge(machine, migrated):
    """The upgraded forge, once it has done all the work that was waiting."""
    paused = query(machine, "SELECT kind, name FROM outbox_pause")
    assert ("job", "webhooks.deliver") in paused, "Nothing may be sent to the hooks' old port."
    with Receiver() as receiver:
        forge = Forge(machine, receiver)
        forge.move_hooks_to_receiver()
        forge.resume_everything()
        manage(machine, "outbox_retry")
        forge.wait_for_the_worker()
        yield forge


def test_migrating_keeps_every_row_and_value(before, migrated):
    assert [table for table, rows in before.items() if not rows] == []
    expected = [
        pair
        for table, rows in deepcopy(before).items()
        for row in rows
        for pair in (CHANGES[table](row) if table in CHANGES else [(table, row)])
    ]
    lost = [
        (table, row)
        for table, row in expected
        if not any(row.items() <= found.items() for found in migrated.get(table, []))
    ]
    assert lost == [], "If a migration means to do this, say so in changes.py."


def test_the_migrated_database_passes_the_checks(machine, migrated):
    manage(machine, "check", "--database=default", "--fail-level=WARNING")


def test_every_event_and_job_is_processed(forge, before):
    for table in ("outbox_event", "outbox_job"):
        processed = query(forge.machine, f"SELECT id FROM {table} WHERE state = 'processed'")
        assert {row["id"] for row in before[table]} <= {pk for (pk,) in processed}
    assert manage(forge.machine, "drain_outbox", "--once").count(" 0 processed.") == 2


def test_waiting_jobs_with_one_key_collapse(forge, before):
    waiting = {row["id"] for row in before["outbox_job"] if row["processed_at"] is None}
    collapsed = query(forge.machine, "SELECT id, collapsed_into FROM outbox_job")
    assert [pair for pair in collapsed if set(pair) <= waiting]


def test_each_comment_is_mailed_once_whatever_its_work_was_waiting_for(forge):
    mails = forge.mail_to("owner")
    counts = {text: sum(text in mail for mail in mails) for text in FACTS["comments"]}
    assert counts == dict.fromkeys(FACTS["comments"], 1)
    assert sum("/password/" in mail for mail in forge.mail_to("rival")) == 1


def test_a_waiting_event_reaches_the_inbox(forge, before):
    assert not any("v2" in row["title"] for row in before["notifications_notification"])
    inbox = forge.api("member", "GET", "/notifications").json()
    assert any("v2" in thread["subject"]["title"] for thread in inbox)


def test_each_unsent_comment_is_posted_once_and_signed_with_both_old_secrets(forge):
    received = forge.webhooks_to("rotated")
    unsent = set(FACTS["comments"]) - set(FACTS["comments_posted"])
    assert sorted(each.json["comment"]["body"] for each in received) == sorted(unsent)
    rotated_out, current = FACTS["hooks"]["rotated"]["secrets"]
    for each in received:
        Webhook(rotated_out).verify(each.body, each.headers)
        Webhook(current).verify(each.body, each.headers)


def test_pending_deliveries_arrive_with_their_old_ids_and_bytes(forge, before):
    bodies = {row["id"]: bytes.fromhex(row["body"][2:]) for row in before["webhooks_message"]}
    arrived = {each.headers["webhook-id"]: each.body for each in forge.receiver.received}
    for row in before["webhooks_delivery"]:
        expected = bodies[row["message_id"]] if row["state"] == "pending" else None
        assert arrived.get(row["guid"]) == expected


def test_the_old_key_opens_a_url_that_was_left_as_it_was_sealed(forge):
    assert "Every endpoint" in manage(forge.machine, "webhooks_reseal")


def test_the_old_tokens_and_password_work(forge):
    for login in FACTS["tokens"]:
        assert forge.api(login, "GET", "/user").json()["login"] == login
    with browser() as session:
        forge.submit(session, "/login", username="owner", password=FACTS["password"])
        assert "Widgets are too small" in forge.page(session, "/acme/widgets/issues/1").text


def test_an_unsubscribe_link_in_an_old_mail_works(forge):
    with browser() as session:
        assert forge.page(session, FACTS["unsubscribe_path"]).status_code == 200


def test_a_request_that_is_repeated_across_the_upgrade_gets_its_first_answer(forge):
    sent = FACTS["repeatable_request"]
    key = {"Idempotency-Key": sent["key"]}
    answer = forge.api("owner", "POST", sent["path"], sent["body"], **key)
    assert (answer.headers.get("Idempotent-Replayed"), answer.json().get("number")) == ("true", 1)


@pytest.mark.parametrize(
    ("login", "repository"),
    [("owner", "acme/widgets"), ("member", "member/widgets"), ("rival", "globex/plans")],
)
def test_a_repository_clones_with_the_same_commits(forge, tmp_path, login, repository):
    clone = Clone(remote(forge.url, repository, FACTS["tokens"][login]), tmp_path / "clone")
    clone.git("fsck", "--strict")
    for ref, commit in FACTS["refs"][repository].items():
        assert clone.git("rev-parse", ref.replace("refs/heads/", "origin/")) == commit


def test_an_unannounced_push_and_an_untagged_release_are_finished(forge):
    pull = forge.api("owner", "GET", "/repos/acme/widgets/pulls/2").json()
    assert pull["head"]["sha"] == FACTS["refs"]["member/widgets"]["refs/heads/bigger"]
    tags = forge.api("owner", "GET", "/repos/acme/widgets/tags").json()
    assert {tag["name"] for tag in tags} == {"v1", "v2"}


@pytest.mark.parametrize(
    ("insider", "outsider", "repository"),
    [("owner", "rival", "acme/widgets"), ("rival", "owner", "globex/plans")],
)
def test_one_tenant_cannot_see_the_others_private_repository(
    forge, tmp_path, insider, outsider, repository
):
    for path in (f"/repos/{repository}", f"/repos/{repository}/issues/1"):
        assert forge.api(insider, "GET", path).status_code == 200
        assert forge.api(outsider, "GET", path).status_code == 404
    with pytest.raises(GitFailed, match="not found"):
        Clone(remote(forge.url, repository, FACTS["tokens"][outsider]), tmp_path / "clone")
