"""Decides who is calling, and which workspace the request may enter."""

from typing import cast

from django.http import HttpRequest, HttpResponse

from forge.accounts.models import Account, User
from forge.api.authentication import authenticate
from forge.api.responses import refuse
from forge.request import ForgeRequest, locate
from tenancy.middleware import NO_TRANSACTION, NoTransaction

IN_OWN_WORKSPACE = {"tokens", "revoke-token"}
# These open their own unit of work: over two workspaces, or after asking DNS.
OPENS_ITS_OWN = {"api:hooks", "api:forks", "api:transfer", "fork", "transfer"}
# A merge commits its intent before it moves the branch.
COMMITS_TWICE = {"api:merge", "merge"}


def resolve(http_request: HttpRequest) -> Account | HttpResponse | NoTransaction | None:
    request = cast(ForgeRequest, http_request)
    route = request.resolver_match
    assert route is not None
    if route.namespace == "api":
        caller = authenticate(request)
        if caller is None:
            return refuse(401, "Bad credentials")
        request.user = caller

    if route.view_name in IN_OWN_WORKSPACE:
        return request.user if isinstance(request.user, User) else None
    if "owner" not in route.kwargs:
        return None
    # An account's own pages are public, and show only what the visitor may see.
    locate(request, route.kwargs["owner"], route.kwargs.get("repo"))
    if route.view_name in COMMITS_TWICE:
        return NO_TRANSACTION
    return None if route.view_name in OPENS_ITS_OWN else request.account
