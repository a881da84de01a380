"""Two tenants and what their people have made: a row for every table but the queue's."""

import re

from django.conf import settings
from django.contrib.auth.models import Group, Permission
from django.test import Client

from forge.accounts.services import create_token, create_user
from forge.git import storage
from forge.repos.models import Repository
from notifications.models import Preference
from tenancy.transaction import unit_of_work
from tests.support.api import Api
from tests.support.basics import everywhere
from tests.support.git import push_files
from webhooks.endpoints import update_endpoint
from webhooks.models import Endpoint
from webhooks.signing import new_secret

PASSWORD = "only for the upgrade test"
WIDGETS = "/repos/acme/widgets"
PLANS = "/repos/globex/plans"


class Site:
    """The forge that is being filled, and what the test will need to know about it."""

    def __init__(self, receiver):
        self.receiver = receiver
        receiver.answer = _answer_by_path
        settings.WEBHOOKS_ALLOWED_NETWORKS = [f"127.0.0.1/32:{receiver.server_port}"]
        settings.ALLOWED_HOSTS.append("testserver")
        self.users, self.tokens, self.hooks, self.comments = {}, {}, {}, []
        self.repeatable_request = None
        self.admin = Client()

    def add_user(self, login, **options):
        email = f"{login}@example.test"
        user = create_user(login=login, email=email, password=PASSWORD, **options)
        self.users[login] = user
        with unit_of_work(user):
            self.tokens[login] = create_token(user=user, name="Laptop")

    def call(self, login, method, path, body=None, **headers):
        headers["Authorization"] = f"token {self.tokens[login]}"
        response = Api().call(method, path, body or {}, **headers)
        assert response.status_code < 300, (path, response.content)
        return response.json() if response.content else None

    def repository(self, owner):
        [found] = everywhere(
            Repository.objects.select_related("workspace").filter(workspace__login=owner)
        )
        return found

    def push(self, login, owner, files, branch="main"):
        push_files(self.users[login], self.repository(owner), files, branch)

    def add_hook(self, name, login, place, events):
        secret = new_secret()
        config = {"url": f"{self.receiver.url}/{name}?key=sealed-away", "secret": secret}
        made = self.call(login, "post", f"{place}/hooks", {"config": config, "events": events})
        path = f"{place}/hooks/{made['id']}"
        self.hooks[name] = {"id": made["id"], "path": path, "owner": login, "secrets": [secret]}
        return self.hooks[name]

    def comment(self, text):
        """Each is due to `owner` by mail, and to the hook `rotated`."""
        self.call("member", "post", f"{WIDGETS}/issues/1/comments", {"body": text})
        self.comments.append(text)

    def facts(self):
        mail = "".join(path.read_text() for path in sorted((settings.DATA_DIR / "mail").iterdir()))
        posted = [each.json for each in self.receiver.news if each.path.startswith("/rotated")]
        posted = {body["comment"]["body"] for body in posted}
        repositories = everywhere(Repository.objects.select_related("workspace"))
        return {
            "password": PASSWORD,
            "tokens": self.tokens,
            "operator_session": self.admin.cookies["sessionid"].value,
            "hooks": self.hooks,
            "refs": {str(each): storage.read_refs(each.git) for each in repositories},
            "comments": self.comments,
            "comments_posted": [text for text in self.comments if text in posted],
            "repeatable_request": self.repeatable_request,
            "unsubscribe_path": re.search(r"/notifications/unsubscribe/[^/\s]+/(?=>)", mail)[0],
        }


def _answer_by_path(handler):
    if handler.path.startswith("/gone"):
        handler.reply(410)
    elif not handler.path.startswith("/failing"):
        handler.reply(200, b"ok")
    elif handler.headers["X-GitHub-Event"] == "ping":
        handler.close_connection = True
    else:
        handler.reply(500, b"Try later.")


def fill(site):
    _add_people(site)
    _add_acme(site)
    _add_issues(site)
    _add_pull_request(site)
    _add_globex(site)


def _add_people(site):
    for login in ("owner", "member", "rival"):
        site.add_user(login)
    site.add_user("operator", staff=True)
    assert site.admin.login(username="operator", password=PASSWORD)
    assert not Client().login(username="nobody", password="wrong")

    group = Group.objects.create(name="On call")
    group.permissions.add(Permission.objects.get(codename="retry_outboxjob"))
    site.users["operator"].groups.add(group)
    site.users["operator"].user_permissions.add(Permission.objects.get(codename="pause_work"))
    Preference.objects.create(user=site.users["member"], email="participating")


def _add_acme(site):
    site.call("owner", "post", "/orgs", {"login": "acme"})
    site.call("owner", "put", "/orgs/acme/memberships/member", {"role": "member"})
    site.call("owner", "post", "/orgs/acme/repos", {"name": "widgets", "private": True})

    rotated = site.add_hook("rotated", "owner", "/orgs/acme", ["issue_comment"])
    rotated["secrets"].append(secret := new_secret())
    site.call("owner", "patch", rotated["path"], {"config": {"secret": secret}})
    site.add_hook("gone", "owner", WIDGETS, ["issues"])

    site.push("owner", "acme", {"README.md": "# Widgets\n"})
    site.push("owner", "acme", {"src/widget.py": "SIZE = 1\n"})
    site.call("member", "put", "/user/starred/acme/widgets")
    site.call("member", "put", f"{WIDGETS}/subscription", {"subscribed": True})
    site.call("owner", "post", f"{WIDGETS}/releases", {"tag_name": "v1", "body": "The first."})


def _add_issues(site):
    site.call("owner", "post", f"{WIDGETS}/labels", {"name": "größe", "color": "aa00ff"})
    issue = {
        "title": "Widgets are too small",
        "body": "Ask @member.\n\n\tA tab, a \\ backslash, a 'quote' and a ☃.",
        "labels": ["größe"],
        "assignees": ["member"],
    }
    path, key = f"{WIDGETS}/issues", "sent before the upgrade"
    site.call("owner", "post", path, issue, **{"Idempotency-Key": key})
    site.repeatable_request = {"path": path, "body": issue, "key": key}
    site.comment("Handled before the upgrade.")


def _add_pull_request(site):
    site.call("member", "post", f"{WIDGETS}/forks")
    site.push("member", "member", {"src/widget.py": "SIZE = 2\n"}, "bigger")
    pull = {"title": "Make them bigger", "head": "member:bigger", "base": "main"}
    site.call("member", "post", f"{WIDGETS}/pulls", pull)
    remark = {"path": "src/widget.py", "line": 1, "body": "Why not 3?"}
    review = {"event": "REQUEST_CHANGES", "body": "Nearly.", "comments": [remark]}
    site.call("owner", "post", f"{WIDGETS}/pulls/2/reviews", review)
    site.call("member", "post", f"{WIDGETS}/pulls/2/requested_reviewers", {"reviewers": ["owner"]})


def _add_globex(site):
    site.call("rival", "post", "/orgs", {"login": "globex"})
    site.call("rival", "post", "/orgs/globex/repos", {"name": "plans", "private": True})
    site.push("rival", "globex", {"plan.txt": "Sell gadgets.\n"})
    site.call("rival", "post", f"{PLANS}/issues", {"title": "Keep this quiet"})
    hook = site.add_hook("throttled", "rival", "/orgs/globex", ["issue_comment"])
    with unit_of_work(site.repository("globex").workspace):
        update_endpoint(Endpoint.objects.get(pk=hook["id"]), limits=(2, 50))
