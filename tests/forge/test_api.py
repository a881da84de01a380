from concurrent.futures import ThreadPoolExecutor
from io import StringIO

import pytest
from django.core.management import CommandError, call_command
from django.db import connection

from forge.accounts.models import Token, User
from outbox.models import OutboxEvent
from tests.factories import IssueFactory, RepositoryFactory, UserFactory
from tests.support.api import Api
from tests.support.basics import everywhere

pytestmark = pytest.mark.usefixtures("commits")


def test_create_user_prints_a_token_that_works_and_is_not_stored(client):
    output = StringIO()
    call_command("create_user", " Ada ", "ada@example.test", stdout=output)
    token = output.getvalue().splitlines()[-1]
    for scheme in ("token", "Bearer"):
        response = client.get("/api/v3/user", headers={"Authorization": f"{scheme} {token}"})
        assert response.json()["login"] == "Ada"
    assert token not in str(everywhere(Token.objects.values()))


@pytest.mark.parametrize(
    ("name", "email", "complaint"),
    [
        ("TAKEN", "a@example.test", "already taken"),
        ("admin", "a@example.test", "reserved"),
        ("two words", "a@example.test", "letters"),
        ("fine", "not-an-address", "not an email address"),
    ],
)
def test_create_user_names_what_is_wrong(name, email, complaint):
    UserFactory(login="taken")
    with pytest.raises(CommandError, match=complaint):
        call_command("create_user", name, email)


def test_bad_missing_and_deactivated_credentials(team, client):
    bad = client.get("/api/v3/user", headers={"Authorization": "token nonsense"})
    assert (bad.status_code, bad.json()) == (401, {"message": "Bad credentials"})
    client.force_login(team.owner)  # A cookie is no credential here.
    assert client.get("/api/v3/user").status_code == 401
    api = Api(team.owner)
    User.objects.update(is_active=False)
    assert api.get("/user").status_code == 401


def test_from_a_new_organization_to_a_comment():
    owner, guest = UserFactory(), UserFactory()
    api = Api(owner)
    assert api.post("/orgs", login="Acme").status_code == 201
    assert api.put(f"/orgs/acme/memberships/{guest}").json()["role"] == "member"
    assert (
        api.post("/orgs/ACME/repos", name="Site", private=True).json()["full_name"] == "Acme/Site"
    )
    issue = Api(guest).post("/repos/acme/site/issues", title=" Two\r\nlines ").json()
    assert (issue["number"], issue["title"]) == (1, "Two lines")
    comment = api.post("/repos/acme/site/issues/1/comments", body="a\r\nb\r\n").json()
    assert comment["body"] == "a\nb"

    for url in (comment["url"], comment["issue_url"], issue["comments_url"], issue["user"]["url"]):
        assert api.client.get(url).status_code == 200
    assert [event.type for event in everywhere(OutboxEvent)] == [
        "organization.member_added",
        "repository.created",
        "issue.opened",
        "issue.commented",
    ]


@pytest.mark.parametrize(
    "body", [{}, {"body": 7}, {"body": " "}, {"body": "\0"}, {"body": "x" * 65_537}]
)
def test_bad_input_is_422_with_the_field_named(team, body):
    response = Api(team.owner).post(team.comments_path, **body)
    assert (response.status_code, response.json()["errors"][0]["field"]) == (422, "body")


@pytest.mark.parametrize(
    ("body", "status"),
    [("{not json", 400), (b'{"body": "\xff"}', 400), ("x" * 3_000_000, 413)],
    ids=["syntax", "encoding", "size"],
)
def test_a_body_that_cannot_be_read_is_refused(team, body, status):
    assert Api(team.owner).call("post", team.comments_path, body).status_code == status


def test_anyone_reads_and_comments_in_public_but_deletes_only_their_own(team):
    issue = IssueFactory(repository=RepositoryFactory(workspace=team.org, private=False))
    issues = f"/repos/{issue.repository}/issues"
    outsider, owner = Api(UserFactory()), Api(team.owner)
    ours, theirs = (
        api.post(f"{issues}/{issue.number}/comments", body="Hi") for api in (owner, outsider)
    )

    assert len(Api().get(f"{issues}/{issue.number}/comments").json()) == 2
    assert [each["name"] for each in Api().get(f"/orgs/{team.org}/repos").json()] == [
        issue.repository.name
    ]
    assert Api().post(f"{issues}/{issue.number}/comments", body="Hi").status_code == 401
    assert outsider.delete(f"{issues}/comments/{ours.json()['id']}").status_code == 403
    assert outsider.delete(f"{issues}/comments/{theirs.json()['id']}").status_code == 204


def test_only_owners_manage_members_and_hooks_and_the_last_owner_stays(team):
    member, path = Api(team.member), f"/orgs/{team.org}/memberships"
    assert member.put(f"{path}/{team.member}", role="admin").status_code == 403
    assert member.get(f"{team.repo_path}/hooks").status_code == 403
    assert "last owner" in Api(team.owner).put(f"{path}/{team.owner}", role="member").text


def test_lists_are_paged_by_the_link_header(team):
    IssueFactory.create_batch(4, repository=team.repository)
    response = Api(team.owner).get(f"{team.repo_path}/issues?per_page=2&page=2")
    assert len(response.json()) == 2
    assert 'per_page=2&page=3>; rel="last"' in response["Link"]
    assert 'page=1>; rel="prev"' in response["Link"]


def test_numbers_stay_unique_under_concurrency(team):
    def open_issue(api):
        try:
            return api.post(f"{team.repo_path}/issues", title="Race").json()["number"]
        finally:
            connection.close()

    with ThreadPoolExecutor(8) as pool:
        assert len(set(pool.map(open_issue, [Api(team.owner) for _ in range(16)]))) == 16


def test_the_openapi_document_is_served():
    assert "/api/v3/repos/{owner}/{repo}/issues" in Api().get("/openapi.json").json()["paths"]
