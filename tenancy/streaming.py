"""Stream a tenant's rows, after the view and its unit of work have ended."""

from collections.abc import AsyncIterator, Iterable, Iterator
from time import monotonic
from typing import Any

from asgiref.sync import sync_to_async
from django.http import StreamingHttpResponse

from tenancy.errors import NoUnitOfWork
from tenancy.transaction import current_database, current_workspaces, unit_of_work

__all__ = ["TenantStreamingResponse"]

# Under ASGI, each trip to the database's thread brings back this much, or what there is by then.
CHUNK_BYTES = 64 * 1024
CHUNK_SECONDS = 0.05


class TenantStreamingResponse(StreamingHttpResponse):
    """A StreamingHttpResponse whose content is read in the workspaces of the view that made it.

    The content gets a unit of work of its own, from its first piece until its last has been sent.
    If it raises, or the client goes away, that is rolled back.
    """

    def __init__(self, streaming_content: Iterable[Any], *args: Any, **kwargs: Any) -> None:
        workspaces = current_workspaces()
        if not workspaces:
            raise NoUnitOfWork("Make a TenantStreamingResponse inside a unit of work.")
        if not isinstance(streaming_content, Iterable):
            raise TypeError("A TenantStreamingResponse takes a plain iterator, not an async one.")
        content = _in_unit_of_work(streaming_content, workspaces, current_database())
        super().__init__(content, *args, **kwargs)

    async def __aiter__(self) -> AsyncIterator[bytes]:
        """Django would read a plain iterator to its end before it sent any of it."""
        pieces = iter(self)
        while chunk := await sync_to_async(_next_chunk)(pieces):
            yield b"".join(chunk)


def _in_unit_of_work(
    content: Iterable[Any], workspaces: frozenset[str], using: str
) -> Iterator[Any]:
    with unit_of_work(workspaces, using=using):
        yield from content


def _next_chunk(pieces: Iterator[bytes]) -> list[bytes]:
    chunk, size, until = [], 0, monotonic() + CHUNK_SECONDS
    for piece in pieces:
        chunk.append(piece)
        size += len(piece)
        if size >= CHUNK_BYTES or monotonic() > until:
            break
    return chunk
