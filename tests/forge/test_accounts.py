import re
from datetime import timedelta

import pytest
from django.db.models.functions import Now

from forge.accounts.models import Try, User
from outbox.models import OutboxJob
from tests.factories import PASSWORD, UserFactory
from tests.support.api import Api
from tests.support.basics import everywhere
from tests.support.git import push_files
from tests.support.queue import drain

pytestmark = pytest.mark.usefixtures("commits")

NEW = dict.fromkeys(["new_password1", "new_password2"], "an entirely new phrase")


def log_in(client, name, password, url="/login"):
    return client.post(url, {"username": name, "password": password})


def link_in_mail(smtp):
    drain()
    return re.search(r"http\S+", smtp.messages[-1].get_content())[0]


def choose_password(client, link):
    return client.post(client.get(link).url, NEW)


@pytest.mark.parametrize("url", ["/login", "/admin/login/"])
def test_failed_logins_are_throttled_for_that_name_and_for_a_while(client, url):
    ada, other = UserFactory(login="ada", admin=True), UserFactory(admin=True)
    for name in ["ada", " ADA"] * 5:
        assert "Too many" not in log_in(client, name, "guess", url).text
    assert "Too many failed attempts" in log_in(client, ada.login, PASSWORD, url).text
    assert log_in(client, other.login, PASSWORD, url).status_code == 302
    client.logout()
    Try.objects.update(created_at=Now() - timedelta(minutes=16))
    assert log_in(client, ada.login, PASSWORD, url).status_code == 302


def test_a_reset_link_works_once_and_is_never_stored(client, smtp):
    user = UserFactory(email="Ada@example.test")
    client.post("/password", {"email": " ada@EXAMPLE.test "})
    link = link_in_mail(smtp)
    assert link.rpartition("/")[2] not in str(everywhere(OutboxJob.objects.values()))
    assert choose_password(client, link).url == "/login"
    assert "has expired" in client.get(link).text
    assert log_in(client, user.login, NEW["new_password1"]).status_code == 302


def test_a_reset_reveals_nothing_floods_nobody_and_revives_nobody(client, smtp):
    known, banned = UserFactory(), UserFactory(is_active=False)
    emails = [known.email] * 5 + [banned.email, "nobody@example.test"]
    assert {client.post("/password", {"email": email}).url for email in emails} == {"/login"}
    drain()
    assert smtp.recipients == [known.email] * 3


def test_signing_up_is_off_by_default_and_then_needs_the_mailed_link(client, smtp, settings):
    typed = {"login": "newcomer", "email": "new@example.test"}
    assert client.post("/signup", typed).status_code == 404
    settings.ALLOW_SIGNUP = True
    client.post("/signup", typed)
    assert not User.objects.get().is_active
    assert "already taken" in client.post("/signup", typed).text
    choose_password(client, link_in_mail(smtp))
    assert log_in(client, "newcomer", NEW["new_password1"]).status_code == 302


def test_the_admin_will_not_delete_an_organizations_last_owner(team, client):
    client.force_login(UserFactory(admin=True))
    page = client.post(f"/admin/accounts/user/{team.owner.pk}/delete/", {"post": "yes"})
    assert f"{team.org}, which would have no owner" in page.text
    assert User.objects.filter(pk=team.owner.pk).exists()


def test_a_member_may_leave(team, client):
    client.force_login(team.member)
    assert client.post(f"/organizations/{team.org}/members/{team.member}/remove").url == "/"
    assert client.get(f"/{team.repository}").status_code == 404


def test_a_repositorys_files_go_even_if_its_owner_is_deleted_before_the_worker_runs(team, client):
    push_files(team.owner, team.repository, {"README.md": "Secret"})
    Api(team.owner).delete(team.repo_path)
    client.force_login(UserFactory(admin=True))
    deleted = client.post(f"/admin/orgs/organization/{team.org.pk}/delete/", {"post": "yes"})
    assert (deleted.status_code, team.repository.git.path.exists()) == (302, True)
    drain()
    assert not team.repository.git.path.exists()
