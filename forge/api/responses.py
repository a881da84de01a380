"""JSON answers, errors and pages in GitHub's form."""

from collections.abc import Callable
from typing import Any, TypeVar

from django.conf import settings
from django.db.models import Model, QuerySet
from django.http import HttpRequest, HttpResponse
from ninja import Field, Schema
from pydantic_core import to_json

M = TypeVar("M", bound=Model)

MAX_PER_PAGE = 100


class Paging(Schema):
    page: int = Field(1, ge=1, le=1_000_000)
    per_page: int = Field(30, ge=1)


def respond(body: object, status: int = 200) -> HttpResponse:
    """The payload builders are typed, so this skips a second validation on the way out."""
    return HttpResponse(to_json(body), status=status, content_type="application/json")


def refuse(status: int, message: str, **more: Any) -> HttpResponse:
    return respond({"message": message, **more}, status)


def no_content() -> HttpResponse:
    return HttpResponse(status=204)


def respond_with_page(
    request: HttpRequest, paging: Paging, rows: QuerySet[M], as_json: Callable[[M], object]
) -> HttpResponse:
    page, size = paging.page, min(paging.per_page, MAX_PER_PAGE)
    found = list(rows[(page - 1) * size : page * size + 1])
    response = respond([as_json(row) for row in found[:size]])

    pages = {"prev": page - 1, "first": 1} if page > 1 else {}
    if len(found) > size:
        pages |= {"next": page + 1, "last": -(-rows.count() // size)}
    if pages:
        response["Link"] = ", ".join(_link(request, rel, number) for rel, number in pages.items())
    return response


def _link(request: HttpRequest, relation: str, page: int) -> str:
    query = request.GET.copy()
    query["page"] = str(page)
    return f'<{settings.SITE_URL}{request.path}?{query.urlencode()}>; rel="{relation}"'
