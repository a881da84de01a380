"""Run each request in a unit of work."""

import logging
from collections.abc import Callable, Iterable
from contextlib import ExitStack
from typing import Any, TypeVar

from django.conf import settings
from django.db import transaction
from django.http import HttpRequest, HttpResponse, HttpResponseBase, JsonResponse
from django.template.loader import render_to_string
from django.utils.module_loading import import_string

from tenancy._database.blocks import Block, entered_blocks
from tenancy._database.nesting import OUT_OF_ORDER
from tenancy.errors import OutcomeUnknown, TransactionAborted
from tenancy.transaction import unit_of_work
from tenancy.workspaces import Keyed, keys_of

__all__ = ["NO_TRANSACTION", "NoTransaction", "UnitOfWorkMiddleware", "no_unit_of_work"]

logger = logging.getLogger(__name__)

View = TypeVar("View", bound=Callable[..., Any])


class NoTransaction:
    """A resolver's way to say what `no_unit_of_work` does, after it has admitted the request."""


NO_TRANSACTION = NoTransaction()
Answer = Keyed | Iterable[Keyed] | HttpResponseBase | NoTransaction | None
Resolver = Callable[[HttpRequest], Answer]

MAY_HAVE_BEEN_SAVED = (
    "The connection to the database was lost while saving, so your change may have been saved. "
    "Check before you try again."
)


def no_unit_of_work(view: View) -> View:
    """Leave the view to open its own transactions: logins, git."""
    view.no_unit_of_work = True  # type: ignore[attr-defined]
    for alias in settings.DATABASES:
        transaction.non_atomic_requests(alias)(view)
    return view


class _Refused(Exception):
    """Carries an error response out of the transaction, which rolls it back."""

    def __init__(self, response: HttpResponseBase) -> None:
        self.response = response


class UnitOfWorkMiddleware:
    """Wraps the view, and its lazy rendering, in the workspaces that TENANCY_RESOLVER returns.

    The resolver authenticates the request and returns the workspaces that it may enter, or a
    response to send instead. With none, the view still gets a transaction, in which it may open
    units of work itself. An exception, or a status of 400 or more, rolls everything back.
    """

    def __init__(self, get_response: Callable[[HttpRequest], HttpResponseBase]) -> None:
        self.get_response = get_response
        self.resolve: Resolver = import_string(settings.TENANCY_RESOLVER)

    def __call__(self, request: HttpRequest) -> HttpResponseBase:
        before = entered_blocks()
        response = self._respond(request)
        left_open = [block for block in entered_blocks() if block not in before]
        # Other middleware would write in a transaction that is never committed.
        if left_open and not response.streaming:
            for block in reversed(left_open):
                block.__exit__(TransactionAborted, None, None)
            if response.status_code < 400:
                raise TransactionAborted(OUT_OF_ORDER)
        return response

    def _respond(self, request: HttpRequest) -> HttpResponseBase:
        try:
            with ExitStack() as stack:
                request._unit_of_work = stack  # type: ignore[attr-defined]
                response = self.get_response(request)
                # Django has turned any exception into a response by now.
                if response.status_code >= 400:
                    raise _Refused(response)
                return response
        except _Refused as refusal:
            return refusal.response
        except OutcomeUnknown as error:
            return _outcome_unknown(request, error)

    def process_view(
        self, request: HttpRequest, view: Callable[..., Any], args: Any, kwargs: Any
    ) -> HttpResponseBase | None:
        if getattr(view, "no_unit_of_work", False):
            return None
        answer = self.resolve(request)
        if isinstance(answer, HttpResponseBase):
            return answer
        if isinstance(answer, NoTransaction):
            return None
        keys = keys_of([] if answer is None else [answer])
        using = getattr(request, "tenant_database", None)
        block = unit_of_work(keys, using=using) if keys else Block(using)
        request._unit_of_work.enter_context(block)  # type: ignore[attr-defined]
        return None

    def process_exception(self, request: HttpRequest, error: Exception) -> HttpResponse | None:
        # Roll back now: other middleware may answer with a redirect, and error pages may query.
        request._unit_of_work.__exit__(type(error), error, error.__traceback__)  # type: ignore[attr-defined]
        return _outcome_unknown(request, error) if isinstance(error, OutcomeUnknown) else None


def _outcome_unknown(request: HttpRequest, error: OutcomeUnknown) -> HttpResponse:
    """Answer 500, not 503, which proxies and clients take as leave to repeat the request."""
    logger.error("The outcome of %s %s is unknown", request.method, request.path, exc_info=error)
    if "text/html" in request.headers.get("Accept", ""):
        page = render_to_string("tenancy/outcome_unknown.html", {"message": MAY_HAVE_BEEN_SAVED})
        return HttpResponse(page, status=500)
    return JsonResponse({"message": MAY_HAVE_BEEN_SAVED, "code": "outcome_unknown"}, status=500)
