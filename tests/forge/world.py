"""A tenant with a row in every table, and every URL of the forge filled in with its ids."""

import re

from django.urls import URLResolver, get_resolver

from forge.accounts.models import Token
from forge.issues.models import Comment
from tests.support.api import Api
from tests.support.basics import everywhere
from tests.support.queue import drain
from webhooks.models import Delivery, Endpoint

PARAMETER = re.compile(r"<(?:\w+:)?(\w+)>")


def populate(team, receiver, canary):
    """Use the forge as its people would. Returns a value for each URL parameter."""
    owner = Api(team.owner)
    hook = {"config": {"url": f"{receiver.url}/{canary}"}, "events": ["*"]}
    owner.post(f"/orgs/{team.org}/hooks", **hook)
    owner.call("post", f"{team.repo_path}/hooks", hook, **{"Idempotency-Key": "1"})
    issue = owner.post(f"{team.repo_path}/issues", title=canary, body=canary).json()
    Api(team.member).post(f"{team.repo_path}/issues/{issue['number']}/comments", body=canary)
    drain()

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
        "token_id": last(Token, workspace=team.owner),
    }


def routes(patterns=None, prefix="/"):
    """Yield every route but the admin's."""
    for entry in patterns or get_resolver().url_patterns:
        if not isinstance(entry, URLResolver):
            yield prefix + str(entry.pattern)
        elif entry.namespace != "admin":
            yield from routes(entry.url_patterns, prefix + str(entry.pattern))


def fill(route, values):
    """A KeyError here means that a new kind of id needs a value in `populate`."""
    return PARAMETER.sub(lambda match: str(values[match[1]]), route)
