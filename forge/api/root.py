"""The API as a whole: its routers, and how refusals become answers."""

from collections.abc import Sequence
from itertools import takewhile
from typing import Any

from django.core.exceptions import PermissionDenied, ValidationError
from django.http import Http404, HttpRequest, HttpResponse
from ninja import NinjaAPI, errors

from forge.api import (
    accounts,
    code,
    following,
    hooks,
    issues,
    labels,
    notifications,
    pulls,
    releases,
    repos,
    routers,
)
from forge.api.authentication import SignedIn
from forge.api.idempotency import idempotent
from forge.api.responses import refuse
from forge.errors import Conflict

# Importing these is what puts their views on the routers.
__all__ = [
    "accounts",
    "api",
    "code",
    "following",
    "issues",
    "labels",
    "notifications",
    "pulls",
    "releases",
    "repos",
]


class Api(NinjaAPI):
    def get_openapi_schema(self, *args: Any, **kwargs: Any) -> Any:
        """Add the parameters that no view declares."""
        schema = super().get_openapi_schema(*args, **kwargs)
        for path, operations in schema["paths"].items():
            for operation in operations.values():
                operation["parameters"][:0] = [
                    {"in": "path", "name": name, "required": True, "schema": {"type": "string"}}
                    for name in ("owner", "repo")
                    if f"{{{name}}}" in path
                ]
        return schema


api = Api(title="Forge", version="3", urls_namespace="api", auth=SignedIn(), docs_url=None)
api.add_decorator(idempotent, mode="view")
for prefix, router in routers.PREFIXES.items():
    api.add_router(prefix, router)
api.add_router("/orgs/{owner}/hooks", hooks.hook_router("organization"))
api.add_router("/repos/{owner}/{repo}/hooks", hooks.hook_router("repository"))


@api.exception_handler(Http404)
def not_found(request: HttpRequest, error: Exception) -> HttpResponse:
    return refuse(404, "Not Found")


@api.exception_handler(errors.AuthenticationError)
def not_signed_in(request: HttpRequest, error: Exception) -> HttpResponse:
    return refuse(401, "Requires authentication")


@api.exception_handler(PermissionDenied)
def forbidden(request: HttpRequest, error: Exception) -> HttpResponse:
    return refuse(403, str(error))


@api.exception_handler(Conflict)
def conflict(request: HttpRequest, error: Conflict) -> HttpResponse:
    return refuse(error.status, str(error))


@api.exception_handler(errors.HttpError)
def unparsable(request: HttpRequest, error: Exception) -> HttpResponse:
    return refuse(400, "Problems parsing JSON")


@api.exception_handler(ValidationError)
def invalid(request: HttpRequest, error: ValidationError) -> HttpResponse:
    faults = [
        {"field": field, "code": fault.code or "invalid", "message": fault.messages[0]}
        for field, its_faults in error.error_dict.items()
        for fault in its_faults
    ]
    return refuse(422, "Validation Failed", errors=faults)


@api.exception_handler(errors.ValidationError)
def misshapen(request: HttpRequest, error: errors.ValidationError) -> HttpResponse:
    faults = [
        {
            "field": _field_at(fault["loc"]),
            "code": "missing_field" if fault["type"] == "missing" else "invalid",
            "message": fault["msg"],
        }
        for fault in error.errors
    ]
    return refuse(422, "Validation Failed", errors=faults)


def _field_at(location: Sequence[str | int]) -> str:
    """What follows a list index names a type, not a field."""
    path = list(takewhile(lambda part: isinstance(part, str), location))
    return str(path[-1])
