"""Edit pages that were opened before someone else saved."""

from concurrent.futures import ThreadPoolExecutor

import pytest
from django.contrib.auth.forms import PasswordChangeForm
from django.contrib.auth.models import Group, Permission
from django.db import connection
from django.test import Client
from django.test.utils import CaptureQueriesContext

from forge import rows
from forge.accounts.models import User
from forge.issues.models import Issue, Label
from forge.repos.models import Repository
from outbox.models import OutboxEvent
from tenancy.transaction import unit_of_work
from tests.factories import PASSWORD, CommentFactory, MembershipFactory, UserFactory
from tests.support.api import Api
from tests.support.basics import everywhere, sql, wait_until
from tests.support.git import push_files
from tests.support.queue import change_rows, only
from tests.support.tabs import Tab, fields_in


def logged_in(user):
    client = Client()
    client.force_login(user)
    return client


def tab(team, page):
    return Tab(logged_in(team.owner), f"/{team.repository}/{page}")


def issue_tab(team, page="edit"):
    return tab(team, f"issues/{team.issue.number}/{page}")


def names(things, key="name"):
    return sorted(each[key] for each in things)


@pytest.fixture
def api(team):
    return Api(team.owner)


def test_saving_a_description_leaves_a_repository_private(team):
    change_rows(Repository, private=False)
    stale = tab(team, "settings")
    tab(team, "settings").submit(private="on")
    assert stale.submit(description="New").status_code == 302
    assert (only(Repository).private, only(Repository).description) == (True, "New")


def test_unticking_private_makes_a_repository_public(team):
    tab(team, "settings").submit(private=False)
    assert not only(Repository).private


@pytest.mark.parametrize(
    "record",
    [None, "", "{", "[]", "[" * 5000, '{"private": 1}', '{"private": [], "description": [{}]}'],
    ids=lambda record: repr(record)[:20],
)
def test_a_post_with_no_usable_record_saves_nothing_and_keeps_the_text(team, record):
    client, url = logged_in(team.owner), f"/{team.repository}/settings"
    sent = {"name": team.repository.name, "description": "Typed"}
    refusal = client.post(url, sent if record is None else sent | {"shown": record})
    assert (refusal.status_code, only(Repository).description) == (422, "")
    assert only(Repository).private

    client.post(url, fields_in(refusal.text))
    assert (only(Repository).private, only(Repository).description) == (True, "Typed")


def test_a_new_title_keeps_the_description_that_someone_else_saved(team, api):
    stale = issue_tab(team)
    api.patch(team.issue_path, body="Theirs")
    stale.submit(title="Mine")
    assert (only(Issue).title, only(Issue).body) == ("Mine", "Theirs")


def test_a_conflict_shows_both_texts_and_submitting_again_settles_it(team, api):
    stale = issue_tab(team)
    api.patch(team.issue_path, body="Their <b>text")
    assert stale.submit(title="New title", body="My text").status_code == 422
    assert "Their &lt;b&gt;text" in stale.text
    assert (stale.fields["title"], stale.fields["body"]) == ("New title", "My text")
    assert (only(Issue).title, only(Issue).body) == (team.issue.title, "Their <b>text")

    api.patch(team.issue_path, body="Their second text")
    assert stale.submit().status_code == 422
    assert "Their second text" in stale.text
    assert stale.submit().status_code == 302
    assert (only(Issue).title, only(Issue).body) == ("New title", "My text")


def test_the_same_change_by_two_people_is_no_conflict(team, api):
    stale = issue_tab(team)
    api.patch(team.issue_path, title="The same", body="One\ntwo")
    assert stale.submit(title=" The  same ", body="One\ntwo\n").status_code == 302


@pytest.mark.parametrize("body", ["One\ntwo", "\n    code\rmore", "Spaces  \n"])
def test_line_endings_and_stripped_spaces_are_not_changes(team, api, body):
    change_rows(Issue, body=body)
    stale = issue_tab(team)
    api.patch(team.issue_path, title="Theirs", body="Theirs")
    events = len(everywhere(OutboxEvent))
    assert stale.submit(title=f" {team.issue.title} ").status_code == 302
    assert (only(Issue).title, only(Issue).body) == ("Theirs", "Theirs")
    assert len(everywhere(OutboxEvent)) == events


def test_indenting_a_text_is_a_change(team):
    change_rows(Issue, body="code")
    issue_tab(team).submit(body="    code")
    assert only(Issue).body == "    code"


@pytest.mark.parametrize("wrong", ["", "x" * 300], ids=["for the form", "for the service"])
@pytest.mark.parametrize("when", ["before", "after"])
def test_a_refusal_does_not_turn_a_stale_field_into_a_change(team, api, wrong, when):
    stale = issue_tab(team)
    if when == "before":
        api.patch(team.issue_path, body="Theirs")
    assert stale.submit(title=wrong).status_code == 422
    api.patch(team.issue_path, body="Theirs")
    stale.submit(title="Mine")
    assert (only(Issue).title, only(Issue).body) == ("Mine", "Theirs")


def test_a_refusal_forgets_neither_a_change_nor_what_it_was_based_on(team, api):
    stale = issue_tab(team)
    stale.submit(title="", body="Mine")
    api.patch(team.issue_path, body="Theirs")
    assert stale.submit(title="Mended").status_code == 422
    assert (stale.fields["body"], only(Issue).body) == ("Mine", "Theirs")


@pytest.mark.parametrize("page", ["issue", "settings", "admin"])
def test_of_two_simultaneous_saves_only_one_passes(team, page):
    open_tab, row, field = {
        "issue": (lambda: issue_tab(team), team.issue, "title"),
        "settings": (lambda: tab(team, "settings"), team.repository, "description"),
        "admin": (lambda: admin_tab(team.member), team.member, "email"),
    }[page]
    tabs = {"one@example.test": open_tab(), "two@example.test": open_tab()}

    def save(text):
        try:
            return tabs[text].submit(**{field: text}).status_code
        finally:
            connection.close()

    with ThreadPoolExecutor() as pool, unit_of_work(team.org):
        rows.lock(row)
        statuses = pool.map(save, tabs)
        wait_until(lambda: sql("SELECT count(*) FROM pg_locks WHERE NOT granted") == [(2,)])
    assert [status == 302 for status in statuses].count(True) == 1


def test_a_comment_that_two_people_rewrote_is_a_conflict(team, api):
    comment = CommentFactory(issue=team.issue)
    stale = tab(team, f"issues/comments/{comment.pk}/edit")
    api.patch(f"{team.repo_path}/issues/comments/{comment.pk}", body="Theirs")
    assert stale.submit(body="Mine").status_code == 422
    assert (stale.fields["body"], "Theirs" in stale.text) == ("Mine", True)


def test_only_the_users_own_additions_and_removals_are_applied(team, api):
    api.post(f"{team.repo_path}/labels", name="my-addition")
    api.patch(team.issue_path, labels=["deleted", "my-removal", "their-removal"])
    stale = issue_tab(team, "triage")
    api.delete(f"{team.repo_path}/labels/deleted")
    api.patch(team.issue_path, labels=["my-removal", "theirs"], assignees=[team.member.login])
    stale.submit(labels=["deleted", "their-removal", "my-addition"], assignees=[team.owner.login])

    issue = api.get(team.issue_path).json()
    assert names(issue["labels"]) == ["my-addition", "theirs"]
    assert names(issue["assignees"], "login") == sorted([team.owner.login, team.member.login])
    assert "deleted" not in [label.name for label in everywhere(Label)]


def test_asking_for_a_review_keeps_the_reviewer_that_someone_else_asked(team, api):
    third = MembershipFactory(workspace=team.org).user
    push_files(team.owner, team.repository, {"a": "1"})
    push_files(team.owner, team.repository, {"a": "2"}, "topic")
    pull = api.post(f"{team.repo_path}/pulls", title="Two", head="topic", base="main").json()
    path = f"{team.repo_path}/pulls/{pull['number']}/requested_reviewers"
    stale = tab(team, f"pull/{pull['number']}/reviewers")
    api.post(path, reviewers=[third.login])
    stale.submit(reviewers=[team.member.login])
    assert names(api.get(path).json()["users"], "login") == sorted([third.login, team.member.login])


def test_describing_a_label_keeps_its_new_name_and_color(team, api):
    label = api.post(f"{team.repo_path}/labels", name="bug").json()
    stale = tab(team, f"labels/{label['id']}/edit")
    api.patch(f"{team.repo_path}/labels/bug", new_name="defect", color="112233")
    stale.submit(description="Mine")
    saved = only(Label)
    assert (saved.name, saved.color, saved.description) == ("defect", "112233", "Mine")


def test_editing_the_notes_does_not_withdraw_a_release_that_was_published(team, api):
    push_files(team.owner, team.repository, {"a": "1"})
    pk = api.post(f"{team.repo_path}/releases", tag_name="v1", draft=True).json()["id"]
    stale = tab(team, f"releases/{pk}/edit")
    api.patch(f"{team.repo_path}/releases/{pk}", draft=False)
    stale.submit(body="Mine")
    saved = api.get(f"{team.repo_path}/releases/{pk}").json()
    assert (saved["draft"], saved["body"]) == (False, "Mine")


def test_a_stale_page_does_not_turn_mail_back_on(team):
    client, url = logged_in(team.owner), "/notifications/preferences/"
    stale = Tab(client, url)
    first = stale.fields["email"]
    Tab(client, url).submit(email="none")
    stale.submit()
    assert Tab(client, url).fields["email"] == "none"
    for choice in (first, "none"):
        stale.submit(email=choice)
        assert Tab(client, url).fields["email"] == choice


def admin_tab(row):
    url = f"/admin/{row._meta.app_label}/{row._meta.model_name}/{row.pk}/change/"
    return Tab(logged_in(UserFactory(admin=True)), url)


@pytest.mark.parametrize("has_record", [True, False])
def test_a_stale_admin_page_gives_no_rights_back(commits, has_record):
    user, old, new = UserFactory(admin=True), *(Group.objects.create(name=n) for n in "ab")
    user.groups.add(old)
    stale = admin_tab(user)
    User.objects.filter(pk=user.pk).update(is_active=False, is_staff=False, is_superuser=False)
    user.groups.remove(old)
    changes = {"email": "new@example.test", "groups": [old.pk, new.pk]}
    if not has_record:
        assert stale.submit(**changes, shown=False).status_code == 200
        changes = {"groups": [new.pk]}
    assert stale.submit(**changes).status_code == 302

    user.refresh_from_db()
    assert (user.is_active, user.is_staff, user.is_superuser) == (False, False, False)
    assert (user.email, list(user.groups.all())) == ("new@example.test", [new])


def test_a_stale_admin_page_gives_a_group_no_permission_back(commits):
    group = Group.objects.create(name="Operators")
    group.permissions.add(Permission.objects.first())
    stale = admin_tab(group)
    group.permissions.clear()
    assert stale.submit(name="Helpdesk").status_code == 302
    assert (Group.objects.get().name, group.permissions.count()) == ("Helpdesk", 0)


def test_a_group_can_be_added_in_the_admin(commits):
    Tab(logged_in(UserFactory(admin=True)), "/admin/auth/group/add/").submit(name="Operators")
    assert Group.objects.get().name == "Operators"


def test_the_admin_writes_only_the_columns_that_were_changed(team):
    user, organization = admin_tab(team.member), admin_tab(team.org)
    with CaptureQueriesContext(connection) as queries:
        assert user.submit(is_staff="on").status_code == organization.submit().status_code == 302
    updates = [each["sql"].partition(" WHERE")[0] for each in queries if 'UPDATE "' in each["sql"]]
    assert updates == ['UPDATE "accounts_user" SET "is_staff" = true']


def test_staff_who_may_only_look_see_a_users_page(team):
    viewer = UserFactory(is_staff=True)
    viewer.user_permissions.add(Permission.objects.get(codename="view_user"))
    page = logged_in(viewer).get(f"/admin/accounts/user/{team.member.pk}/change/")
    assert (team.member.email in page.text, "Shown" in page.text) == (True, False)


def test_changing_a_password_writes_nothing_else(commits, monkeypatch):
    user, check = UserFactory(admin=True), PasswordChangeForm.clean_old_password

    def demote_meanwhile(form):
        User.objects.update(is_staff=False)
        return check(form)

    monkeypatch.setattr(PasswordChangeForm, "clean_old_password", demote_meanwhile)
    typed = dict.fromkeys(["new_password1", "new_password2"], "another long one")
    logged_in(user).post("/settings/password", {"old_password": PASSWORD, **typed})
    user.refresh_from_db()
    assert (user.check_password("another long one"), user.is_staff) == (True, False)


def test_a_patch_changes_only_what_it_sends(team, api, receiver):
    push_files(team.owner, team.repository, {"a": "1"})
    push_files(team.owner, team.repository, {"a": "2"}, "topic")
    repo = team.repo_path
    api.patch(repo, description="Kept")
    api.patch(team.issue_path, body="Kept", labels=["bug"], assignees=[team.member.login])
    api.patch(f"{repo}/labels/bug", description="Kept")
    release = api.post(f"{repo}/releases", tag_name="v1", body="Kept", draft=True, prerelease=True)
    pull = api.post(f"{repo}/pulls", title="T", body="Kept", head="topic", base="main", draft=True)
    hook = api.post(f"{repo}/hooks", config={"url": receiver.url}, events=["issues"])
    for path, field, value in [
        (repo, "default_branch", "topic"),
        (team.issue_path, "title", "New"),
        (f"{repo}/labels/bug", "color", "112233"),
        (f"{repo}/releases/{release.json()['id']}", "name", "New"),
        (f"{repo}/pulls/{pull.json()['number']}", "title", "New"),
        (f"{repo}/hooks/{hook.json()['id']}", "events", ["push"]),
    ]:
        before = api.get(path).json()
        api.patch(path, **{field: value})
        after = api.get(path).json()
        assert {key for key in after if after[key] != before[key]} - {"updated_at"} == {field}
