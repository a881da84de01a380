import gzip
import time
import tracemalloc

import pytest

from tests.support.basics import free_port
from tests.support.receiver import Receiver
from tests.support.tls import server_context
from webhooks import transport
from webhooks.transport import KEPT_BYTES, post


def raw(receiver, *chunks, pause=0):
    def answer(handler):
        handler.close_connection = True
        for chunk in chunks:
            handler.wfile.write(chunk)
            time.sleep(pause)

    receiver.answer = answer


@pytest.fixture(params=["receiver", "tls_receiver"])
def either(request):
    return request.getfixturevalue(request.param)


def test_connections_are_kept_alive(either):
    assert [post(either.url, {}, b"{}").body for _ in range(3)] == ["ok"] * 3
    assert len({each.client_port for each in either.received}) == 1


@pytest.mark.parametrize("trusted", [False, True], ids=["unknown issuer", "another host's"])
def test_a_bad_certificate_is_refused(settings, tmp_path, monkeypatch, trusted):
    context = server_context(tmp_path / "c.pem", "127.0.0.2" if trusted else "127.0.0.1")
    if trusted:
        monkeypatch.setenv("SSL_CERT_FILE", str(tmp_path / "c.pem"))
    monkeypatch.setattr(transport, "_adapter", transport.Adapter)
    with Receiver(context) as receiver:
        settings.WEBHOOKS_ALLOWED_NETWORKS = [f"127.0.0.1/32:{receiver.server_port}"]
        error = post(receiver.url, {}, b"{}").error
    assert f"certificate was refused: {'IP address mismatch' if trusted else 'self'}" in error
    assert receiver.received == []


@pytest.mark.parametrize("reused", [False, True])
def test_the_deadline_stops_a_reply_that_drips(either, monkeypatch, reused):
    if reused:
        post(either.url, {}, b"{}")
    monkeypatch.setattr(transport, "DEADLINE", 0.3)
    raw(either, b"HTTP/1.1 200 OK\r\nX: ", *[b"x"] * 400, pause=0.05)
    reply = post(either.url, {}, b"{}")
    assert (reply.status, reply.error, reply.seconds < 10) == (None, "No reply within 0.3 s.", True)


def test_the_deadline_covers_dns(monkeypatch):
    monkeypatch.setattr(transport, "DEADLINE", 0.1)
    monkeypatch.setattr("socket.getaddrinfo", lambda *args, **options: time.sleep(1) or [])
    assert post("http://slow.invalid/", {}, b"").error == "No reply within 0.1 s."


def test_the_status_decides_when_only_the_body_drips(receiver, monkeypatch):
    monkeypatch.setattr(transport, "BODY_DEADLINE", 0.1)
    raw(receiver, b"HTTP/1.1 200 OK\r\nContent-Length: 400\r\n\r\n", *[b"x"] * 400, pause=0.05)
    reply = post(receiver.url, {}, b"{}")
    assert (reply.ok, reply.seconds < 10) == (True, True)


@pytest.mark.parametrize("status", [200, 302])
@pytest.mark.parametrize("encoding", ["identity", "gzip"])
def test_a_huge_reply_costs_no_memory_and_a_redirect_is_not_followed(receiver, status, encoding):
    body = gzip.compress(bytes(30_000_000), 1) if encoding == "gzip" else bytes(30_000_000)
    receiver.answer = lambda h: h.reply(status, body, Content_Encoding=encoding, Location="/next")
    transport._adapter()
    tracemalloc.start()
    reply = post(receiver.url, {}, b"{}")
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert (reply.status, reply.ok, len(receiver.received)) == (status, status == 200, 1)
    assert len(reply.body) <= KEPT_BYTES
    assert "\0" not in reply.body
    assert peak < 3_000_000


@pytest.mark.parametrize(
    ("reply", "status"),
    [
        (b"HTTP/1.1 200 OK\r\nContent-Length: 50\r\n\r\nshort", 200),
        (b"HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\nnonsense\r\n", 200),
        (b"HTTP/1.1 200 OK\r\nContent-Length: 1\r\nContent-Length: 2\r\n\r\nxx", None),
        (b"HTTP/1.0 204 \xff\r\nX: \0\xff\r\nSet-Cookie: \xff=;;\r\n\r\n", 204),
        (b"HTTP/1.1 100 Continue\r\n\r\nHTTP/1.1 202 OK\r\n\r\n", 202),
        (b"HTTP/1.1 103 Early Hints\r\n\r\nHTTP/1.1 202 OK\r\n\r\n", 202),
        (b"SSH-2.0-OpenSSH\r\n", None),
        (b"", None),
    ],
)
def test_an_odd_reply_is_an_answer_and_never_an_exception(receiver, reply, status):
    raw(receiver, reply)
    answer = post(receiver.url, {}, b"{}")
    assert (answer.status, bool(answer.error)) == (status, status is None)


def test_the_environment_adds_no_proxy_and_no_credentials(receiver, monkeypatch, tmp_path):
    (tmp_path / "netrc").write_text("machine 127.0.0.1 login me password pw\n")
    monkeypatch.setenv("NETRC", str(tmp_path / "netrc"))
    monkeypatch.setenv("http_proxy", f"http://127.0.0.1:{free_port()}")
    monkeypatch.delenv("no_proxy", raising=False)
    receiver.answer = lambda handler: handler.reply(200, Set_Cookie="session=1")
    assert post(receiver.url, {}, b"{}").ok
    assert post(receiver.url, {}, b"{}").ok
    assert not {"authorization", "cookie"} & receiver.received[1].headers.keys()
