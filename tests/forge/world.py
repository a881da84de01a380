"""A tenant with a row in every table, and every URL of the forge filled in with its ids."""

import re

from django.urls import URLResolver, get_resolver

from forge.accounts.models import Token
from forge.issues.models import Comment, Label
from forge.pulls.models import ReviewComment
from forge.repos.models import PushIntent, Release
from notifications.models import Message, Notification
from notifications.unsubscribing import token_for
from outbox.models import DeduplicationKey
from outbox.testing import skip_backoff
from tenancy.transaction import unit_of_work
from tests.factories import RepositoryFactory
from tests.support.api import Api
from tests.support.basics import everywhere
from tests.support.git import push_files
from tests.support.queue import drain
from webhooks.models import Delivery, Endpoint

PARAMETER = re.compile(r"<(?:\w+:)?(\w+)>")


def populate(team, receiver, canary):
    """Use the forge as its people would. Returns a value for each URL parameter."""
    owner = Api(team.owner)
    hook = {"config": {"url": f"{receiver.url}/{canary}"}, "events": ["*"]}
    owner.post(f"/orgs/{team.org}/hooks", **hook)
    owner.call("post", f"{team.repo_path}/hooks", hook, **{"Idempotency-Key": "1"})
    owner.post(f"{team.repo_path}/labels", name="bug", description=canary)
    triage = {"labels": ["bug"], "assignees": [team.member.login]}
    issue = owner.post(f"{team.repo_path}/issues", title=canary, body=canary, **triage).json()
    Api(team.member).post(f"{team.repo_path}/issues/{issue['number']}/comments", body=canary)
    push_files(team.owner, team.repository, {"README.md": canary})
    for branch in ("topic", "spare"):
        push_files(team.owner, team.repository, {"README.md": f"{canary} {branch}"}, branch)
    pull = owner.post(f"{team.repo_path}/pulls", title=canary, head="topic", base="main").json()
    pull_path = f"{team.repo_path}/pulls/{pull['number']}"
    remark = {"body": canary, "path": "README.md", "line": 1}
    owner.post(f"{pull_path}/reviews", event="COMMENT", body=canary, comments=[remark])
    owner.post(f"{pull_path}/requested_reviewers", reviewers=[team.member.login])
    owner.post(f"{team.repo_path}/releases", tag_name="v1", body=canary)
    owner.put(f"/user/starred/{team.repository}")
    owner.put(f"{team.repo_path}/subscription")
    RepositoryFactory(workspace=team.org)  # An empty one, in which no name is taken.
    drain()
    skip_backoff()  # Or the check that follows each push would later settle this intent.
    drain()
    with unit_of_work(team.org):
        PushIntent.objects.create(workspace=team.org, repository=team.repository, pusher=team.owner)
        DeduplicationKey.objects.create(
            workspace=team.org.pk, key=canary, check_at="9999-01-01T00:00Z"
        )

    def last(model, **filters):
        return everywhere(model.objects.filter(**filters))[-1].pk

    return {
        "owner": team.org.login,
        "repo": team.repository.name,
        "username": team.member.login,
        "number": issue["number"],
        "comment_id": last(Comment, workspace=team.org),
        "hook_id": last(Endpoint, workspace=team.org.pk),
        "delivery_id": last(Delivery, endpoint=last(Endpoint, workspace=team.org.pk)),
        "organization": {  # For the same parameters under the organization's own URLs.
            "hook_id": (hook_id := last(Endpoint, workspace=team.org.pk, scope="")),
            "delivery_id": last(Delivery, endpoint=hook_id),
        },
        "pull": pull["number"],
        "line_comment_id": last(ReviewComment, workspace=team.org),
        "location": "main/README.md",
        "ref": pull["head"]["sha"],
        "branch": "main",
        "label": "bug",
        "label_id": last(Label, workspace=team.org),
        "tag": "v1",
        "release_id": last(Release, workspace=team.org),
        "thread_id": last(Notification, user=team.owner),
        "uidb64": "MA",
        "token": token_for(everywhere(Message)[0], str(team.owner.pk)),
        "token_id": last(Token, workspace=team.owner),
    }


def any_body(receiver, user, destination):
    """One body that every form and every operation accepts."""
    texts = dict.fromkeys(["title", "body", "name", "login", "description", "tag_name"], "fresh")
    return texts | {
        "role": "admin",
        "color": "112233",
        "labels": ["bug"],
        "assignees": [],
        "config": {"url": receiver.url},
        "url": receiver.url,
        "concurrency": 4,
        "since": "2020-01-01T00:00",
        "username": user.login,
        "owner": destination.login,
        "new_owner": destination.login,
    }


def pull_fields(route, user):
    """What a pull request's routes need beyond `any_body`, and others would refuse."""
    if route.endswith(("/pulls", "/pulls/new")):
        return {"head": "spare", "base": "main"}
    line = {"path": "README.md", "line": 1, "side": "RIGHT"}
    verdict = {"state": "commented"} if route.endswith("/review") else {"event": "COMMENT"}
    return {**line, **verdict, "reviewers": [user.login]} if "/pull" in route else {}


def routes(patterns=None, prefix="/"):
    """Yield every route but the admin's."""
    for entry in patterns or get_resolver().url_patterns:
        if not isinstance(entry, URLResolver):
            yield prefix + str(entry.pattern)
        elif entry.namespace != "admin":
            yield from routes(entry.url_patterns, prefix + str(entry.pattern))


def fill(route, values):
    """A KeyError here means that a new kind of id needs a value in `populate`."""
    values = values | {"number": values["pull"]} if "/pull" in route else values
    return PARAMETER.sub(lambda match: str(values[match[1]]), route)
