"""JSON answers, errors and pages in GitHub's form."""

from collections.abc import Callable
from datetime import UTC, datetime
from typing import Annotated, Any
from urllib.parse import quote

from django.conf import settings
from django.core.paginator import Paginator
from django.http import HttpRequest, HttpResponse
from ninja import Field, Schema
from pydantic import AfterValidator, AwareDatetime
from pydantic_core import to_json

Moment = Annotated[
    AwareDatetime,
    Field(gt=datetime(1900, 1, 1, tzinfo=UTC), lt=datetime(9000, 1, 1, tzinfo=UTC)),
    AfterValidator(lambda moment: moment.astimezone(UTC)),  # PostgreSQL refuses large offsets.
]

MAX_PER_PAGE = 100


class Paging(Schema):
    page: int = Field(1, ge=1, le=1_000_000)
    per_page: int = Field(30, ge=1)


def cleared_by_null(body: Schema, field: str) -> str | None:
    """In a change, null empties a text field. Leaving it out, which gives None, keeps it."""
    return (getattr(body, field) or "") if field in body.model_fields_set else None


def respond(body: object, status: int = 200) -> HttpResponse:
    """The payload builders are typed, so this skips a second validation on the way out."""
    return HttpResponse(to_json(body), status=status, content_type="application/json")


def refuse(status: int, message: str, **more: Any) -> HttpResponse:
    return respond({"message": message, **more}, status)


def no_content() -> HttpResponse:
    return HttpResponse(status=204)


def respond_with_page(
    request: HttpRequest, paging: Paging, rows: Any, as_json: Callable[[Any], object]
) -> HttpResponse:
    """`rows` is a queryset, a list or an inbox."""
    page, size = paging.page, min(paging.per_page, MAX_PER_PAGE)
    found = list(rows[(page - 1) * size : page * size + 1])
    response = respond([as_json(row) for row in found[:size]])

    pages = {"prev": page - 1, "first": 1} if page > 1 else {}
    if len(found) > size:
        pages |= {"next": page + 1, "last": Paginator(rows, size).num_pages}
    if pages:
        response["Link"] = ", ".join(_link(request, rel, number) for rel, number in pages.items())
    return response


def _link(request: HttpRequest, relation: str, page: int) -> str:
    query = request.GET.copy()
    query["page"] = str(page)
    return f'<{settings.SITE_URL}{quote(request.path)}?{query.urlencode()}>; rel="{relation}"'
