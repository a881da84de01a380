"""Every route, as an owner, a member, an outsider and a visitor, in public and in private."""

import re

import pytest
from django.db import connection
from django.test.utils import CaptureQueriesContext

from forge.repos.models import Repository
from tests.factories import MembershipFactory, RepositoryFactory, UserFactory
from tests.forge.route_table import NEVER_ANSWER, client_of, rules, try_route, url_for
from tests.forge.world import any_body, populate, routes
from tests.support.api import Api
from tests.support.git import push_files
from tests.support.queue import change_rows, drain

ROLES = ["anyone", "user", "member", "owner"]


@pytest.fixture
def ids(team, receiver, settings):
    settings.ALLOW_SIGNUP = True
    return populate(team, receiver, "words")


def test_the_table_has_every_route_and_every_operation(commits):
    assert {route for route, _, _ in rules()} == {
        re.sub(r"<\w+:", "<", r)
        for r in routes()
        if ".git/" not in r  # test_git has those.
    } - NEVER_ANSWER
    paths = Api().get("/openapi.json").json()["paths"]
    operations = {
        (p.replace("{", "<").replace("}", ">"), m.upper()) for p in paths for m in paths[p]
    }
    assert operations <= {(route, method) for route, method, _ in rules()}


@pytest.mark.parametrize("private", [True, False], ids=["private", "public"])
@pytest.mark.parametrize("role", ROLES)
def test_each_route_admits_exactly_those_it_should(team, receiver, ids, role, private):
    change_rows(Repository, private=private)
    member = MembershipFactory(workspace=team.org).user
    user = {"anyone": None, "user": UserFactory(), "member": member, "owner": team.owner}[role]
    client, body, wrong = client_of(user), any_body(receiver, team.member, user or team.owner), []

    for route, method, least in rules():
        response = try_route(client, user, team, route, method, ids, body)
        status = 401 if response.get("Location", "").startswith("/login?") else response.status_code
        if private and "<repo>" in route and role in ("anyone", "user"):
            expected = [404]
        elif method == "GET" and route.endswith("/merge"):
            expected = [404]  # Which means "not merged".
        elif ROLES.index(role) >= ROLES.index(least):
            expected = range(200, 400)
        else:
            expected = [403, 404] if user else [401, 404]
        if status not in expected:
            wrong.append(f"{method} {route}: {status}")
    assert wrong == []


def test_a_draft_release_is_for_members_only(team):
    change_rows(Repository, private=False)
    draft = Api(team.owner).post(f"{team.repo_path}/releases", tag_name="secret", draft=True).json()
    outsider = client_of(UserFactory())
    for url in (draft["url"], draft["html_url"], f"/api/v3{team.repo_path}/releases/tags/secret"):
        assert outsider.get(url).status_code == 404
    for url in (f"/{team.repository}/releases", f"/api/v3{team.repo_path}/releases"):
        assert "secret" not in outsider.get(url).text


def test_no_routes_query_count_grows_with_its_rows(team, ids):
    client = client_of(team.owner)

    def counts():
        found = {}
        for route in {route for route, method, _ in rules() if method == "GET"}:
            client.get(url_for(route, ids))  # A first visit marks its thread as read.
            with CaptureQueriesContext(connection) as queries:
                client.get(url_for(route, ids), {"per_page": 100})
            found[route] = len(queries)
        return found

    def add_rows(n):
        user = MembershipFactory(workspace=team.org).user
        api, triage = Api(user), {"labels": [f"label {n}"], "assignees": [user.login]}
        RepositoryFactory(workspace=team.org)
        api.post(f"{team.repo_path}/issues", title="More", body=f"@{team.owner}", **triage)
        api.post(f"{team.repo_path}/issues/{ids['number']}/comments", body="More")
        api.post(f"{team.repo_path}/issues/{ids['number']}/labels", labels=triage["labels"])
        api.post(f"{team.repo_path}/releases", tag_name=f"tag{n}")
        api.post(f"{team.repo_path}/forks", organization=team.org.login, name=f"fork{n}")
        push_files(user, team.repository, {f"file{n}": "More"}, f"branch{n}")
        api.post(f"{team.repo_path}/pulls", title="More", head=f"branch{n}", base="main")
        remark = {"body": "More", "path": "README.md", "line": 1}
        api.post(
            f"{team.repo_path}/pulls/{ids['pull']}/reviews", event="APPROVE", comments=[remark]
        )
        api.put(f"/user/starred/{team.repository}")
        api.put(f"{team.repo_path}/subscription")
        drain()

    add_rows(0)
    before = counts()
    for n in range(1, 3):
        add_rows(n)
    assert counts() == before
