"""A view sees all of a request's body, or does not run.

Django reads as many bytes as Content-Length says, or as arrive. Left to itself it takes a chunked
body for an empty one, and one that was cut short for a whole one.
"""

import io
from collections.abc import Callable
from typing import IO, Any

from django.conf import settings
from django.http import HttpRequest, HttpResponse, UnreadablePostError
from django.utils.deprecation import MiddlewareMixin

from forge.api.responses import refuse

PIECE = 64 * 1024


class WholeBodyMiddleware(MiddlewareMixin):
    """List it before any middleware that reads a body, such as the CSRF check.

    It waits for a slow client before a transaction is opened. A view that is marked
    `streams_its_body` does its own waiting and sets its own limit, and gets an OSError from
    `request.read` if the body is cut short.
    """

    def process_view(
        self, request: HttpRequest, view: Callable[..., Any], args: Any, kwargs: Any
    ) -> HttpResponse | None:
        is_chunked = "HTTP_TRANSFER_ENCODING" in request.META
        server_finds_the_end = request.META.get("wsgi.input_terminated")
        if is_chunked and not server_finds_the_end:
            return refuse(411, "This server cannot read a chunked body. Send a Content-Length.")
        declared = "" if is_chunked else request.META.get("CONTENT_LENGTH", "")
        if not declared and not server_finds_the_end:
            return None
        try:
            length = int(declared) if declared else None  # HTTP/2 may send neither header.
        except ValueError:
            return refuse(400, "The Content-Length is not a number.")
        if getattr(view, "streams_its_body", False):
            _read_from(request, _Body(request.META["wsgi.input"], length))
            return None
        return _take_in(request, length)


def _take_in(request: HttpRequest, length: int | None) -> HttpResponse | None:
    limit = settings.DATA_UPLOAD_MAX_MEMORY_SIZE
    source, body = _Body(request.META["wsgi.input"], length), io.BytesIO()
    too_large = length is not None and length > limit
    try:
        while not too_large and (piece := source.read(min(PIECE, limit + 1 - body.tell()))):
            body.write(piece)
            too_large = body.tell() > limit
    except UnreadablePostError:
        return refuse(400, "The body was cut short, or its chunks were malformed.")
    if too_large:
        return refuse(413, f"The body is over {limit:,} bytes.")
    if size := body.tell():
        request.META["CONTENT_LENGTH"] = str(size)  # The multipart parser goes by it.
        body.seek(0)
        _read_from(request, body)
    return None


def _read_from(request: HttpRequest, stream: io.IOBase) -> None:
    """Django has no public way to do this."""
    request._stream = stream  # type: ignore[assignment]


class _Body(io.RawIOBase):
    """The server's input, which raises if it ends early."""

    def __init__(self, source: IO[bytes], length: int | None) -> None:
        self._source, self._left = source, length

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        wanted = len(buffer) if self._left is None else min(len(buffer), self._left)
        if wanted <= 0:
            return 0
        try:
            data = self._source.read(wanted)
        except Exception as error:  # Each server has its own exceptions for a bad chunk.
            raise UnreadablePostError("The body could not be read.") from error
        if self._left is not None:
            if not data:
                raise UnreadablePostError("The body is shorter than its Content-Length.")
            self._left -= len(data)
        buffer[: len(data)] = data
        return len(data)
