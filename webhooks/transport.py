"""POST through `requests`, to allowed addresses only, within one deadline."""

import ssl
from contextlib import suppress
from functools import cache, lru_cache
from itertools import islice
from time import monotonic
from typing import NamedTuple

from requests import PreparedRequest, RequestException
from urllib3 import HTTPHeaderDict
from urllib3.exceptions import HTTPError

from webhooks.connections import Adapter
from webhooks.deadlines import deadline
from webhooks.masking import Masker

DEADLINE = 15.0
BODY_DEADLINE = 1.0  # The status has decided by then; the body is only for the log.
KEPT_BYTES = 2048
KEPT_HEADERS = 40
KEPT_NAME, KEPT_VALUE = 100, 300  # Characters of each header.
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


def post(url: str, headers: dict[str, str], body: bytes, masker: Masker | None = None) -> Reply:
    """Send one request. A failure of the network is an answer, not an exception.

    Calling the adapter directly leaves out redirects, cookies, .netrc and proxy variables.
    A login in the URL is left to the caller, since `requests` would send it as Latin-1.
    Error pages and redirects often quote the request, so all of the reply goes through `masker`.
    """
    started, masker = monotonic(), masker or Masker()
    deadline.set(started + DEADLINE)
    try:
        response = _adapter().post(_prepared_url(url), headers, body, DEADLINE)
    except (RequestException, HTTPError) as error:
        return Reply(monotonic() - started, error=_storable(masker.mask(_explain(error))))

    deadline.set(min(deadline.get(), monotonic() + BODY_DEADLINE))
    start = b""
    with response, suppress(HTTPError):
        start = response.raw.read(KEPT_BYTES, decode_content=False)
    seconds = monotonic() - started
    is_cut = len(start) == KEPT_BYTES or bool(response.raw.length_remaining)
    text = _storable(masker.mask(start.decode(errors="replace"), cut=is_cut))
    return Reply(seconds, response.raw.status, _kept_headers(response.raw.headers, masker), text)


def _kept_headers(headers: HTTPHeaderDict, masker: Masker) -> dict[str, str]:
    def start_of(text: str, length: int) -> str:
        return _storable(masker.mask(text[:length], cut=len(text) > length))

    kept = {}
    for name, value in islice(headers.itermerged(), KEPT_HEADERS):
        if name.lower() == "retry-after":  # It is read later, so its name must stay as it is.
            kept["retry-after"] = start_of(value, KEPT_VALUE)
        elif name.lower() != "set-cookie":
            kept[start_of(name, KEPT_NAME).lower()] = start_of(value, KEPT_VALUE)
    return kept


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
