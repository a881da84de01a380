import pytest

from tests.factories import PASSWORD, CommentFactory, UserFactory
from tests.support.queue import drain

pytestmark = pytest.mark.usefixtures("commits")


def test_from_logging_in_to_a_reply_in_the_inbox(client):
    ada, grace = UserFactory(login="Ada"), UserFactory()
    assert client.post("/login", {"username": " ADA ", "password": PASSWORD}).url == "/"
    assert client.post("/organizations/new", {"login": "acme"}).url == "/acme"
    client.post("/organizations/acme/members", {"username": grace.login, "role": "member"})
    assert client.post("/new/acme", {"name": "site", "private": "on"}).url == "/acme/site"
    issue = client.post("/acme/site/issues/new", {"title": "It is broken"}).url
    assert "acme/site" in client.get("/").text

    client.force_login(grace)
    assert "<em>Mended</em>" in client.post(issue, {"body": "*Mended*"}, follow=True).text
    drain()
    client.force_login(ada)
    assert "It is broken" in client.get("/notifications/").text


def test_a_refused_form_keeps_what_was_typed(team, client):
    client.force_login(team.owner)
    typed = {"name": team.repository.name.upper(), "description": "Kept for me"}
    response = client.post(f"/new/{team.org}", typed)
    assert response.status_code == 422
    assert "already has a repository" in response.text
    assert "Kept for me" in response.text


def test_users_text_stays_text(team, client):
    CommentFactory(issue=team.issue, body="<script>alert(1)</script> [x](javascript:alert(1))")
    client.force_login(team.owner)
    page = client.get(team.issue.get_absolute_url()).text
    assert "&lt;script&gt;alert" in page
    assert 'href="javascript' not in page


def test_a_private_page_looks_like_one_that_does_not_exist(team, client):
    private = client.get(team.issue.get_absolute_url())
    assert private.status_code == client.get(f"/{team.org}/nothing").status_code == 404
    assert team.issue.title not in private.text


def test_a_token_is_shown_once_and_can_be_revoked(team, client):
    client.force_login(team.owner)
    page = client.post("/settings/tokens", {"name": "CI"})
    token, [row] = page.context["token"], page.context["tokens"]
    headers = {"Authorization": f"token {token}"}
    assert token in page.text
    assert token not in client.get("/settings/tokens").text
    assert client.get("/api/v3/user", headers=headers).status_code == 200
    client.post(f"/settings/tokens/{row.pk}/revoke")
    assert client.get("/api/v3/user", headers=headers).status_code == 401
