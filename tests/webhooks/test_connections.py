"""What the connections rely on in requests, urllib3 and http.client, and what if that changes.

Every address here is that of a server on loopback which the test has started.
"""

import http.client
import select
import socket
import warnings

import pytest
import urllib3
from requests.adapters import HTTPAdapter
from urllib3.connection import HTTPConnection, HTTPSConnection

from webhooks import addresses, connections, transport
from webhooks.connections import UncheckedConnection
from webhooks.transport import post

STOCK_POOLS = {"http": urllib3.HTTPConnectionPool, "https": urllib3.HTTPSConnectionPool}


@pytest.fixture(autouse=True)
def _fresh_pools(monkeypatch):
    monkeypatch.setattr(transport, "DEADLINE", 2)
    transport._adapter.cache_clear()
    yield
    transport._adapter.cache_clear()


@pytest.fixture
def listener():
    """A server that the settings do not allow."""
    with socket.create_server(("127.0.0.1", 0)) as server:
        yield server


@pytest.fixture(params=["http", "https"])
def url(request, listener):
    return f"{request.param}://127.0.0.1:{listener.getsockname()[1]}/"


def was_dialled(listener):
    return bool(select.select([listener], [], [], 0)[0])


def dial_unchecked(connection):
    connection.sock = socket.create_connection((connection.host, connection.port))
    connection.is_verified = True


def test_the_address_is_checked_though_urllib3_dials_in_another_way(url, listener, monkeypatch):
    monkeypatch.delattr(HTTPConnection, "_new_conn", raising=False)
    for stock in (HTTPConnection, HTTPSConnection):
        monkeypatch.setattr(stock, "connect", dial_unchecked)
    assert "not a public address" in post(url, {}, b"{}").error
    assert not was_dialled(listener)


def test_a_socket_that_was_opened_elsewhere_carries_nothing(url, listener, monkeypatch):
    monkeypatch.setattr(connections._Connection, "connect", dial_unchecked)
    with pytest.raises(UncheckedConnection):
        post(url, {}, b"{}")
    with listener.accept()[0] as accepted:
        assert accepted.recv(1) == b""


def test_nothing_is_dialled_if_our_pool_classes_are_ignored(url, listener):
    transport._adapter().poolmanager.pool_classes_by_scheme = STOCK_POOLS
    with pytest.raises(UncheckedConnection):
        post(url, {}, b"{}")
    assert not was_dialled(listener)


def test_nothing_is_dialled_if_requests_finds_a_pool_of_its_own(url, listener, monkeypatch):
    send = HTTPAdapter.send
    monkeypatch.setattr(HTTPAdapter, "send", lambda _, *a, **k: send(HTTPAdapter(), *a, **k))
    with pytest.raises(UncheckedConnection):
        post(url, {}, b"{}")
    assert not was_dialled(listener)


def test_nothing_is_dialled_if_our_connection_classes_are_ignored(url, listener, monkeypatch):
    monkeypatch.setattr(connections._Pool, "ConnectionCls", HTTPConnection)
    monkeypatch.setattr(connections._TLSPool, "ConnectionCls", HTTPSConnection)
    with pytest.raises(TypeError, match="must_check"):
        post(url, {}, b"{}")
    assert not was_dialled(listener)


@pytest.mark.parametrize("server", ["receiver", "tls_receiver"])
def test_our_pools_connections_and_sockets_are_the_ones_used(request, server, monkeypatch):
    receiver, writes, flush = request.getfixturevalue(server), [], connections.TimedSocket.flush
    monkeypatch.setattr(connections.TimedSocket, "flush", lambda s: writes.append(flush(s)))
    with warnings.catch_warnings(action="error", category=urllib3.exceptions.HTTPWarning):
        assert post(f"{receiver.url}/in?a=1", {}, b"{}").body == "ok"
    [got] = receiver.received
    assert (len(writes), got.path, got.body) == (1, "/in?a=1", b"{}")
    assert got.headers["host"] == f"127.0.0.1:{receiver.server_port}"


def test_a_name_is_looked_up_with_its_final_dot(receiver, monkeypatch):
    asked = []
    monkeypatch.setattr(addresses, "_look_up", lambda host, _: asked.append(host) or ["127.0.0.1"])
    assert post(f"http://hooks.example.:{receiver.server_port}/", {}, b"{}").ok
    assert asked == ["hooks.example."]


@pytest.mark.parametrize("interim", [102, 103])
def test_http_client_reads_each_status_through_our_response_class(receiver, interim):
    assert hasattr(http.client.HTTPResponse, "_read_status")
    reply = b"HTTP/1.1 %d Wait\r\n\r\nHTTP/1.1 204 OK\r\n\r\n" % interim
    receiver.answer = lambda handler: handler.wfile.write(reply)
    assert post(receiver.url, {}, b"{}").status == 204
