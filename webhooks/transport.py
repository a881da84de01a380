"""POST through `requests`, to allowed addresses only, within one deadline."""

import ssl
from contextlib import suppress
from functools import cache, lru_cache
from itertools import islice
from time import monotonic
from typing import NamedTuple

from requests import PreparedRequest, RequestException
from urllib3.exceptions import HTTPError

from webhooks.connections import Adapter
from webhooks.deadlines import deadline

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
        response = _adapter().post(_prepared_url(url), headers, body, DEADLINE)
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
def _prepared_url(url: str) -> str:
    request = PreparedRequest()
    request.prepare_url(url, params=None)
    return str(request.url)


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


@cache
def _adapter() -> Adapter:
    return Adapter(pool_connections=POOLS, pool_maxsize=256)
