"""The API as a whole: its routers, and how refusals become answers."""

from typing import Any

from django.core.exceptions import PermissionDenied, ValidationError
from django.http import Http404, HttpRequest, HttpResponse
from ninja import NinjaAPI, errors

from forge.api import accounts, hooks, issues, notifications, repos
from forge.api.authentication import SignedIn
from forge.api.idempotency import idempotent
from forge.api.responses import refuse


class Api(NinjaAPI):
    def get_openapi_schema(self, *args: Any, **kwargs: Any) -> Any:
        """{owner} and {repo} are the resolver's, so the views do not declare them."""
        schema = super().get_openapi_schema(*args, **kwargs)
        for path, operations in schema["paths"].items():
            for operation in operations.values():
                declared = {parameter["name"] for parameter in operation["parameters"]}
                operation["parameters"][:0] = [
                    {"in": "path", "name": name, "required": True, "schema": {"type": "string"}}
                    for name in ("owner", "repo")
                    if f"{{{name}}}" in path and name not in declared
                ]
        return schema


api = Api(title="Forge", version="3", urls_namespace="api", auth=SignedIn(), docs_url=None)
api.add_decorator(idempotent, mode="view")
for module in (accounts, repos, issues, notifications):
    api.add_router("", module.router)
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
            "field": next(part for part in reversed(fault["loc"]) if isinstance(part, str)),
            "code": "missing_field" if fault["type"] == "missing" else "invalid",
            "message": fault["msg"],
        }
        for fault in error.errors
    ]
    return refuse(422, "Validation Failed", errors=faults)
