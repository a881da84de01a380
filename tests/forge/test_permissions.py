"""Every route, as an owner, a member, an outsider and a visitor, in public and in private."""

import re

import pytest
from django.db import connection, transaction
from django.test import Client
from django.test.utils import CaptureQueriesContext

from forge.git import storage
from forge.repos.models import Repository
from tests.factories import MembershipFactory, RepositoryFactory, UserFactory
from tests.forge.world import any_body, fill, populate, pull_fields, routes
from tests.support.api import Api, token_for
from tests.support.git import push_files
from tests.support.queue import change_rows, drain

ROLES = ["anyone", "user", "member", "owner"]

# The least role for each method. Rows that belong to one person are the owner's here.
TABLE = """
/                                               GET user
/login                                          GET anyone
/logout                                         POST anyone
/signup                                         GET anyone
/password                                       GET anyone
/password/<uidb64>/<token>                      GET anyone
/settings/password                              GET user
/settings/tokens                                GET user POST user
/settings/tokens/<token_id>/revoke              POST owner
/notifications/                                 GET user
/notifications/read/                            POST user
/notifications/preferences/                     GET user
/notifications/<thread_id>/                     POST owner
/notifications/unsubscribe/<token>/             GET anyone POST anyone
/organizations/new                              GET user POST user
ORG/members                                     GET member POST owner
ORG/members/<username>/remove                   GET owner POST owner
/new/<owner>                                    GET member POST member
/<owner>                                        GET anyone
REPO                                            GET anyone
REPO/star                                       POST user
REPO/watch                                      POST user
REPO/fork                                       GET user POST user
REPO/settings                                   GET owner POST owner
REPO/settings/transfer                          GET owner POST owner
REPO/settings/delete                            GET owner POST owner
REPO/issues                                     GET anyone
REPO/issues/new                                 GET user POST user
REPO/issues/<number>                            GET anyone POST user
REPO/issues/<number>/edit                       GET member POST member
REPO/issues/<number>/triage                     GET member POST member
REPO/issues/<number>/subscription               POST user
REPO/issues/comments/<comment_id>/edit          GET member POST member
REPO/issues/comments/<comment_id>/delete        GET member POST member
REPO/tree/<location>                            GET anyone
REPO/raw/<location>                             GET anyone
REPO/branches                                   GET anyone
REPO/commits/<ref>                              GET anyone
REPO/commit/<ref>                               GET anyone
REPO/pulls                                      GET anyone
REPO/pulls/new                                  GET user POST user
REPO/pull/<number>                              GET anyone POST user
REPO/pull/<number>/files                        GET anyone
REPO/pull/<number>/review                       GET user POST user
REPO/pull/<number>/comment                      GET user POST user
REPO/pull/<number>/reviewers                    GET member POST member
REPO/pull/<number>/draft                        POST member
REPO/pull/<number>/merge                        POST member
REPO/labels                                     GET anyone
REPO/labels/new                                 GET member POST member
REPO/labels/<label_id>/edit                     GET member POST member
REPO/labels/<label_id>/delete                   GET member POST member
REPO/releases                                   GET anyone
REPO/releases/new                               GET member POST member
REPO/releases/<release_id>                      GET anyone
REPO/releases/<release_id>/edit                 GET member POST member
REPO/releases/<release_id>/delete               GET member POST member
HOOKS/                                          GET owner
HOOKS/new/                                      GET owner POST owner
HOOKS/<hook_id>/                                GET owner
HOOKS/<hook_id>/edit/                           GET owner POST owner
HOOKS/<hook_id>/secret/                         GET owner POST owner
HOOKS/<hook_id>/recover/                        GET owner POST owner
HOOKS/<hook_id>/delete/                         GET owner POST owner
HOOKS/<hook_id>/switch/                         POST owner
HOOKS/<hook_id>/ping/                           POST owner
HOOKS/<hook_id>/deliveries/<delivery_id>/       GET owner POST owner

API/openapi.json                                GET anyone
API/user                                        GET user
API/user/orgs                                   GET user
API/user/repos                                  GET user POST user
API/user/starred                                GET user
API/user/starred/<owner>/<repo>                 GET owner PUT user DELETE user
API/users/<owner>                               GET anyone
API/users/<owner>/repos                         GET anyone
API/notifications                               GET user PUT user
API/notifications/threads/<thread_id>           GET owner PATCH owner DELETE owner
API/notifications/threads/<thread_id>/subscription  GET owner PUT owner DELETE owner
API/orgs                                        POST user
API/orgs/<owner>                                GET anyone
API/orgs/<owner>/repos                          GET anyone POST member
API/orgs/<owner>/members                        GET member
API/orgs/<owner>/members/<username>             GET member DELETE owner
API/orgs/<owner>/memberships/<username>         GET member PUT owner DELETE owner
R                                               GET anyone PATCH owner DELETE owner
R/forks                                         GET anyone POST user
R/transfer                                      POST owner
R/stargazers                                    GET anyone
R/subscribers                                   GET anyone
R/subscription                                  GET owner PUT user DELETE user
R/notifications                                 GET user PUT user
R/assignees                                     GET user
R/issues                                        GET anyone POST member
R/issues/<number>                               GET anyone PATCH member
R/issues/<number>/assignees                     POST member DELETE member
R/issues/<number>/comments                      GET anyone POST user
R/issues/<number>/labels                        GET anyone POST member PUT member DELETE member
R/issues/<number>/labels/<label>                DELETE member
R/issues/comments/<comment_id>                  GET anyone PATCH member DELETE member
R/branches                                      GET anyone
R/branches/<branch>                             GET anyone
R/tags                                          GET anyone
R/commits                                       GET anyone
R/commits/<ref>                                 GET anyone
R/pulls                                         GET anyone POST user
R/pulls/<number>                                GET anyone PATCH member
R/pulls/<number>/commits                        GET anyone
R/pulls/<number>/files                          GET anyone
R/pulls/<number>/merge                          GET anyone PUT member
R/pulls/<number>/requested_reviewers            GET anyone POST member DELETE member
R/pulls/<number>/reviews                        GET anyone POST user
R/pulls/<number>/comments                       GET anyone POST user
R/pulls/comments/<line_comment_id>              GET anyone
R/labels                                        GET anyone POST member
R/labels/<label>                                GET anyone PATCH member DELETE member
R/releases                                      GET anyone POST member
R/releases/latest                               GET anyone
R/releases/tags/<tag>                           GET anyone
R/releases/<release_id>                         GET anyone PATCH member DELETE member
H                                               GET owner POST owner
H/<hook_id>                                     GET owner PATCH owner DELETE owner
H/<hook_id>/pings                               POST owner
H/<hook_id>/deliveries                          GET owner
H/<hook_id>/deliveries/<delivery_id>            GET owner
H/<hook_id>/deliveries/<delivery_id>/attempts   POST owner
"""
# `POST R/issues` takes a member here only because the body has labels.

PREFIXES = {
    "ORG": ["/organizations/<owner>"],
    "REPO": ["/<owner>/<repo>"],
    "HOOKS": ["/organizations/<owner>/hooks", "/<owner>/<repo>/settings/hooks"],
    "API": ["/api/v3"],
    "R": ["/api/v3/repos/<owner>/<repo>"],
    "H": ["/api/v3/orgs/<owner>/hooks", "/api/v3/repos/<owner>/<repo>/hooks"],
    "": [""],
}
NEVER_ANSWER = {"/metrics", "/api/v3/"}


def rules():
    for route, *words in map(str.split, filter(None, TABLE.splitlines())):
        short, rest = re.fullmatch(r"([A-Z]*)(.*)", route).groups()
        for prefix in PREFIXES[short]:
            for method, role in zip(words[::2], words[1::2], strict=True):
                yield prefix + rest, method, role


@pytest.fixture
def ids(team, receiver, settings):
    settings.ALLOW_SIGNUP = True
    return populate(team, receiver, "words")


def url_for(route, ids):
    in_organization = "hooks" in route and "<repo>" not in route
    return fill(route, ids | ids["organization"] if in_organization else ids)


def client_of(user):
    client = Client(headers={"Authorization": f"token {token_for(user)}"} if user else {})
    if user:
        client.force_login(user)
    return client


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
    main = storage.read_refs(team.repository.git)["refs/heads/main"]

    for route, method, least in rules():
        is_api = route.startswith("/api/")
        data = body | ({} if is_api else {"events": "*", "assignees": [team.member.login]})
        data |= {"name": team.repository.name} if route.endswith("settings/delete") else {}
        data |= pull_fields(route, team.member)
        with transaction.atomic():
            if user:
                client.force_login(user)
            options = {"content_type": "application/json"} if is_api else {}
            send = getattr(client, method.lower())
            response = send(url_for(route, ids), None if method == "GET" else data, **options)
            transaction.set_rollback(True)
        if route.endswith("/merge"):  # Git has no rollback.
            storage.move_ref(team.repository.git, "refs/heads/main", main)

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
