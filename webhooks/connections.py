"""Connections that go to checked addresses only.

All that the webhooks rely on inside requests, urllib3 and http.client is in this module, and
tests/webhooks/test_connections.py fails if any of it changes. Each step from the adapter to the
socket is also built so that, if a later release goes round it, nothing is sent:

- The request that `requests` sees names no host, so only the pool that we chose can send it.
- That pool must be one of ours.
- It gives its connections an argument that urllib3's own would refuse.
- Our connections dial for themselves, and write to no socket but the one that they dialled.
"""

import http.client
import logging
import socket
import ssl
from contextlib import suppress
from contextvars import ContextVar
from typing import Any

from requests import PreparedRequest, Response
from requests.adapters import HTTPAdapter
from requests.exceptions import InvalidURL
from urllib3 import HTTPConnectionPool, HTTPSConnectionPool
from urllib3.connection import HTTPConnection, HTTPSConnection
from urllib3.util.connection import create_connection

from webhooks.addresses import resolve
from webhooks.deadlines import TimedSocket, time_left

_is_sending = ContextVar("is_sending", default=False)
# These quote the URL with its credentials, as when a reply has a malformed header.
for _logger in ("urllib3.connection", "urllib3.connectionpool"):
    logging.getLogger(_logger).addFilter(lambda record: not _is_sending.get())


class UncheckedConnection(RuntimeError):
    """The installation is at fault, not the endpoint, so this fails the job."""

    def __init__(self) -> None:
        super().__init__(
            "Nothing was sent, because this release of requests or urllib3 would skip the check "
            "of the address. Install an earlier one."
        )


class _Response(http.client.HTTPResponse):
    def _read_status(self) -> tuple[str, int, str]:
        """`http.client` reads on past 100 Continue, but takes other interim replies as final."""
        version, status, reason = super()._read_status()  # type: ignore[misc]
        return version, 100 if status in (102, 103) else status, reason


class _Connection(HTTPConnection):
    response_class = _Response

    def __init__(self, host: str, *args: Any, must_check: bool, **kwargs: Any) -> None:
        super().__init__(host, *args, **kwargs)
        self._name_to_look_up = host  # `self.host` drops a final dot, which matters to DNS.

    def connect(self) -> None:
        self.sock = TimedSocket(self._open_socket())

    def request(self, *args: Any, **kwargs: Any) -> None:
        if self.sock is None:
            self.connect()
        if not isinstance(sock := self.sock, TimedSocket):
            raise UncheckedConnection
        super().request(*args, **kwargs)
        sock.flush()

    def send(self, data: Any) -> None:
        if not isinstance(self.sock, TimedSocket):
            raise UncheckedConnection
        super().send(data)

    def _open_socket(self) -> socket.socket:
        """Dial the very addresses that were checked, so that DNS cannot change its answer."""
        *others, last = resolve(self._name_to_look_up, self.port, time_left())
        for address in others:
            with suppress(OSError):
                return self._dial(address, time_left() / 3)
        return self._dial(last, time_left())

    def _dial(self, address: str, timeout: float) -> socket.socket:
        return create_connection((address, self.port), timeout, socket_options=self.socket_options)


class _TLSConnection(_Connection, HTTPSConnection):
    def _open_socket(self) -> socket.socket:
        assert self.ssl_context is not None
        with super()._open_socket() as plain:  # Once it is wrapped, closing it does nothing.
            plain.settimeout(time_left())
            secured = self.ssl_context.wrap_socket(plain, server_hostname=self.host)
        self.is_verified = True  # By the context, which checks the chain and the name.
        return secured


class _Pool(HTTPConnectionPool):
    ConnectionCls = _Connection

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs, must_check=True)


class _TLSPool(_Pool, HTTPSConnectionPool):
    ConnectionCls = _TLSConnection


class _Request(PreparedRequest):
    pool: _Pool


class Adapter(HTTPAdapter):
    def post(self, url: str, headers: dict[str, str], body: bytes, timeout: float) -> Response:
        """`url` is a prepared one. The body of the reply is left unread, in its `raw`."""
        pool = self.poolmanager.connection_from_url(url)
        if not isinstance(pool, _Pool):
            raise UncheckedConnection
        request = _Request()
        request.method, request.url, request.pool = "POST", url, pool
        request.url = f"{pool.scheme}://{request.path_url}"  # Only the pool knows the host.
        request.prepare_headers(headers)
        request.prepare_body(body, files=None)
        token = _is_sending.set(True)
        try:
            return self.send(request, stream=True, timeout=timeout)
        except InvalidURL as error:  # It looked for a host, so it did not ask for our pool.
            raise UncheckedConnection from error
        finally:
            _is_sending.reset(token)

    def init_poolmanager(self, *args: Any, **kwargs: Any) -> None:
        context = ssl.create_default_context()
        context.set_alpn_protocols(["http/1.1"])
        super().init_poolmanager(*args, **kwargs, ssl_context=context)
        self.poolmanager.pool_classes_by_scheme = {"http": _Pool, "https": _TLSPool}

    def get_connection_with_tls_context(self, request: Any, *args: Any, **kwargs: Any) -> Any:
        return request.pool

    def build_response(self, req: Any, resp: Any) -> Response:
        """Leave out the cookies and the guess at an encoding, which nothing reads."""
        response = Response()
        response.raw = resp
        return response

    def cert_verify(self, *args: Any, **kwargs: Any) -> None:
        """The shared context verifies, against the system's store and not `requests`' bundle."""
