"""POST through `requests`, to allowed addresses only, within one deadline."""

import http.client
import socket
import ssl
from contextlib import suppress
from functools import cache, lru_cache
from itertools import islice
from time import monotonic
from typing import Any, NamedTuple, cast

from requests import PreparedRequest, RequestException, Response
from requests.adapters import HTTPAdapter
from urllib3 import HTTPConnectionPool, HTTPSConnectionPool
from urllib3.connection import HTTPConnection, HTTPSConnection
from urllib3.exceptions import HTTPError
from urllib3.util.connection import create_connection

from webhooks.addresses import resolve
from webhooks.deadlines import TimedSocket, deadline, time_left

DEADLINE = 15.0
BODY_DEADLINE = 1.0  # The status has decided by then; the body is only for the log.
KEPT_BYTES = 2048
KEPT_HEADERS = 40
POOLS = 2048  # Hosts to which connections are kept open.


class Reply(NamedTuple):
    seconds: float
    status: int | None = None
    headers: dict[str, str] = {}  # By lower-case name.
    body: str = ""
    error: str = ""

    @property
    def ok(self) -> bool:
        return self.status is not None and 200 <= self.status < 300


def post(url: str, headers: dict[str, str], body: bytes) -> Reply:
    """Send one request. A failure of the network is an answer, not an exception.

    Calling the adapter directly leaves out redirects, cookies, .netrc and proxy variables.
    A login in the URL is left to the caller, since `requests` would send it as Latin-1.
    """
    started = monotonic()
    deadline.set(started + DEADLINE)
    try:
        request = PreparedRequest()
        request.method, request.url = "POST", _prepared_url(url)
        request.prepare_headers(headers)
        request.prepare_body(body, files=None)
        response = _adapter().send(request, stream=True, timeout=DEADLINE)
    except (RequestException, HTTPError) as error:
        return Reply(monotonic() - started, error=_explain(error))

    deadline.set(min(deadline.get(), monotonic() + BODY_DEADLINE))
    start = b""
    with response, suppress(HTTPError):
        start = response.raw.read(KEPT_BYTES, decode_content=False)
    first_headers = islice(response.raw.headers.itermerged(), KEPT_HEADERS)
    kept = {_storable(name[:100].lower()): _storable(value[:300]) for name, value in first_headers}
    text = _storable(start.decode(errors="replace"))
    return Reply(monotonic() - started, response.raw.status, kept, text)


@lru_cache(maxsize=POOLS)
def _prepared_url(url: str) -> str | None:
    request = PreparedRequest()
    request.prepare_url(url, params=None)
    return request.url


def _storable(text: str) -> str:
    return text.replace("\0", "\ufffd")


def _explain(error: BaseException) -> str:
    """Use the root cause, since the messages wrapped round it quote the URL."""
    while cause := error.__cause__ or error.__context__:
        error = cause
    if isinstance(error, TimeoutError):
        return f"No reply within {DEADLINE:g} s."
    if isinstance(error, ssl.SSLCertVerificationError):
        return f"The TLS certificate was refused: {error.verify_message}."
    if isinstance(error, OSError) and not isinstance(error, RequestException):
        return error.strerror or str(error)
    return f"The reply was not valid HTTP ({type(error).__name__})."


class _Response(http.client.HTTPResponse):
    def _read_status(self) -> tuple[str, int, str]:
        """`http.client` reads on past 100 Continue, but takes other interim replies as final."""
        version, status, reason = super()._read_status()  # type: ignore[misc]
        return version, 100 if status in (102, 103) else status, reason


class _Connection(HTTPConnection):
    response_class = _Response

    def _new_conn(self) -> socket.socket:
        """Dial the very addresses that were checked, so that DNS cannot change its answer."""
        *others, last = resolve(self._dns_host, self.port, time_left())
        for address in others:
            with suppress(OSError):
                return self._dial(address, time_left() / 3)
        return self._dial(last, time_left())

    def _dial(self, address: str, timeout: float) -> socket.socket:
        sock = create_connection((address, self.port), timeout, socket_options=self.socket_options)
        sock.settimeout(time_left())  # For the TLS handshake.
        return sock

    def request(self, *args: Any, **kwargs: Any) -> None:
        if self.sock is None:
            self.connect()
        super().request(*args, **kwargs)
        cast(TimedSocket, self.sock).flush()

    def connect(self) -> None:
        super().connect()
        self.sock = TimedSocket(self.sock)


class _TLSConnection(_Connection, HTTPSConnection):
    pass


class _Pool(HTTPConnectionPool):
    ConnectionCls = _Connection


class _TLSPool(HTTPSConnectionPool):
    ConnectionCls = _TLSConnection


class _Adapter(HTTPAdapter):
    def init_poolmanager(self, *args: Any, **kwargs: Any) -> None:
        super().init_poolmanager(*args, **kwargs, ssl_context=ssl.create_default_context())
        self.poolmanager.pool_classes_by_scheme = {"http": _Pool, "https": _TLSPool}

    def get_connection_with_tls_context(self, request: Any, *args: Any, **kwargs: Any) -> Any:
        return self.poolmanager.connection_from_url(request.url)

    def build_response(self, req: Any, resp: Any) -> Response:
        """Leave out the cookies and the guess at an encoding, which nothing reads."""
        response = Response()
        response.raw = resp
        return response

    def cert_verify(self, *args: Any, **kwargs: Any) -> None:
        """The shared context verifies. `requests` would reload its bundle for each connection."""


@cache
def _adapter() -> _Adapter:
    return _Adapter(pool_connections=POOLS, pool_maxsize=256)
