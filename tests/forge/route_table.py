"""Every route of the forge, with its methods, who may use them, and a way to try each."""

import re
import time

from django.db import transaction
from django.test import Client

from forge.git import storage
from tests.forge.world import fill, pull_fields
from tests.support.api import token_for
from tests.support.tabs import fields_in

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
EDIT_PAGES = ("/edit", "/edit/", "/settings", "/triage", "/reviewers", "/preferences/")
NEVER_ANSWER = {"/metrics", "/api/v3/"}


def rules():
    for route, *words in map(str.split, filter(None, TABLE.splitlines())):
        short, rest = re.fullmatch(r"([A-Z]*)(.*)", route).groups()
        for prefix in PREFIXES[short]:
            for method, role in zip(words[::2], words[1::2], strict=True):
                yield prefix + rest, method, role


def url_for(route, ids):
    in_organization = "hooks" in route and "<repo>" not in route
    return fill(route, ids | ids["organization"] if in_organization else ids)


def client_of(user):
    client = Client(headers={"Authorization": f"token {token_for(user)}"} if user else {})
    if user:
        client.force_login(user)
    return client


def try_route(client, user, team, route, method, ids, body):
    """Send a request that should succeed, and undo it. The response has its `seconds`."""
    is_api, git = route.startswith("/api/"), team.repository.git
    data = body | ({} if is_api else {"events": "*", "assignees": [team.member.login]})
    data |= {"name": team.repository.name} if route.endswith("settings/delete") else {}
    data |= pull_fields(route, team.member)
    options = {"content_type": "application/json"} if is_api else {}
    main = route.endswith("/merge") and storage.read_refs(git)["refs/heads/main"]
    with transaction.atomic():
        if user:
            client.force_login(user)
        if method == "POST" and route.endswith(EDIT_PAGES):
            data["shown"] = fields_in(client.get(url_for(route, ids)).text).get("shown", "")
        send, started = getattr(client, method.lower()), time.perf_counter()
        response = send(url_for(route, ids), None if method == "GET" else data, **options)
        response.seconds = time.perf_counter() - started
        transaction.set_rollback(True)
    if main:  # Git has no rollback.
        storage.move_ref(git, "refs/heads/main", main)
    return response
