"""One deadline for a whole request. A socket's own timeout restarts with each byte."""

import io
import socket
from contextvars import ContextVar
from time import monotonic
from typing import Any

# Each call on a socket hands the GIL to another thread, so a timeout this near is left as it is.
SLACK = 0.2

deadline: ContextVar[float] = ContextVar("deadline")


def time_left() -> float:
    left = deadline.get() - monotonic()
    if left <= 0:
        raise TimeoutError
    return left


class TimedSocket:
    """What `http.client` needs of a socket, under the deadline. A request goes in one write."""

    def __init__(self, sock: socket.socket) -> None:
        self._sock = sock
        self._unsent: list[bytes] = []
        self.fileno, self.close = sock.fileno, sock.close

    def settimeout(self, seconds: float | None) -> None:
        """The deadline decides."""

    def sendall(self, data: bytes) -> None:
        self._unsent.append(data)

    def flush(self) -> None:
        """Over TLS, the socket's own `sendall` would give each piece the whole timeout."""
        unsent, self._unsent = memoryview(b"".join(self._unsent)), []
        while unsent:
            _hold_to_deadline(self._sock)
            unsent = unsent[self._sock.send(unsent) :]

    def makefile(self, mode: str) -> io.BufferedReader:
        return io.BufferedReader(_Reader(self._sock))


class _Reader(io.RawIOBase):
    def __init__(self, sock: socket.socket) -> None:
        self._raw = sock.makefile("rb", buffering=0)  # Keeps it open until the reply has been read.
        self._sock = sock

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int | None:
        _hold_to_deadline(self._sock)
        return self._raw.readinto(buffer)

    def close(self) -> None:
        self._raw.close()
        super().close()


def _hold_to_deadline(sock: socket.socket) -> None:
    left = time_left()
    if not left <= (sock.gettimeout() or 0) <= left + SLACK:
        sock.settimeout(left + SLACK / 2)
