"""Bodies that come in chunks, or are cut short, against gunicorn."""

import json
import socket
from base64 import b64encode
from http.client import HTTPResponse
from urllib.parse import urlencode, urlsplit

import pytest
import requests

from forge.issues.models import Comment
from forge.repos.models import PushIntent
from tests.support.api import Api, token_for
from tests.support.basics import everywhere
from tests.support.git import push_files
from tests.support.queue import only
from tests.support.tabs import fields_in
from webhooks.models import Endpoint

CHUNKED = {"Transfer-Encoding": "chunked"}


def in_chunks(text):
    """`requests` sends an iterator with Transfer-Encoding: chunked."""
    return iter([text[:5].encode(), text[5:].encode()])


def chunk(data):
    return b"%x\r\n%s\r\n" % (len(data), data)


def status_of(site, request_line, headers, body, *, hang_up):
    address = urlsplit(site)
    lines = [f"{request_line} HTTP/1.1", f"Host: {address.netloc}"]
    lines += [f"{name}: {value}" for name, value in headers.items()]
    with socket.create_connection((address.hostname, address.port), timeout=20) as sock:
        sock.sendall("\r\n".join([*lines, "", ""]).encode() + body)
        if hang_up:
            sock.shutdown(socket.SHUT_WR)
        with HTTPResponse(sock) as response:
            response.begin()
            return response.status


@pytest.fixture
def login(team):
    return {"Authorization": f"token {token_for(team.owner)}"}


@pytest.fixture
def git_login(team):
    return {"Authorization": f"Basic {b64encode(token_for(team.owner).encode()).decode()}"}


@pytest.fixture
def merge(team):
    push_files(team.owner, team.repository, {"a": "1"})
    push_files(team.owner, team.repository, {"a": "2"}, "topic")
    pull = Api(team.owner).post(f"{team.repo_path}/pulls", title="Two", head="topic", base="main")
    return f"/api/v3{team.repo_path}/pulls/{pull.json()['number']}/merge"


def test_a_wrong_sha_in_a_chunked_body_stops_a_merge(site, login, merge):
    body = in_chunks(json.dumps({"sha": "0" * 40}))
    assert requests.put(site + merge, body, headers=login).status_code == 409
    assert requests.put(site + merge, iter([]), headers=login).json()["merged"]


def test_an_idempotency_key_covers_a_chunked_body(team, site, login):
    url, headers = f"{site}/api/v3{team.comments_path}", login | {"Idempotency-Key": "1"}
    first = requests.post(url, in_chunks('{"body": "One"}'), headers=headers)
    again = requests.post(url, '{"body": "One"}', headers=headers)
    other = requests.post(url, in_chunks('{"body": "Two"}'), headers=headers)
    assert (first.status_code, again.json(), other.status_code) == (201, first.json(), 422)
    assert "different request" in other.text


def test_pages_read_chunked_forms(team, receiver, site, client):
    client.force_login(team.owner)
    session = requests.Session()
    session.cookies["sessionid"] = client.cookies["sessionid"].value

    url = f"{site}/{team.repository}/settings/hooks/new/"
    fields = fields_in(session.get(url).text) | {"url": receiver.url}
    kind = {"Content-Type": "application/x-www-form-urlencoded"}
    session.post(url, in_chunks(urlencode(fields)), headers=kind)
    assert only(Endpoint).url == receiver.url

    url = site + team.issue.get_absolute_url()
    parts = {"csrfmiddlewaretoken": (None, fields["csrfmiddlewaretoken"]), "body": (None, "Hello")}
    multipart = requests.Request("POST", url, files=parts).prepare()
    kind = {"Content-Type": multipart.headers["Content-Type"]}
    session.post(url, in_chunks(multipart.body.decode()), headers=kind)
    assert only(Comment).body == "Hello"


def test_a_body_that_is_cut_short_or_malformed_is_refused(team, site, login, git_login, merge):
    push = f"POST /{team.repository}.git/git-receive-pack"
    for line, caller, start in [(f"PUT {merge}", login, b"{}"), (push, git_login, b"0000")]:
        for framing, body in [
            (CHUNKED, b""),
            (CHUNKED, chunk(start)),
            (CHUNKED, b"ff\r\n" + start),
            (CHUNKED, chunk(start) + b"0\r\n"),
            (CHUNKED, chunk(start) + b"nonsense\r\n"),
            ({"Content-Length": 50}, b""),
            ({"Content-Length": 50}, start),
        ]:
            assert status_of(site, line, caller | framing, body, hang_up=True) == 400, (line, body)
    assert requests.get(site + merge, headers=login).status_code == 404
    assert everywhere(PushIntent) == []


def test_a_body_over_the_limit_is_refused_before_it_ends(team, site, login, git_login, settings):
    too_much = chunk(bytes(settings.DATA_UPLOAD_MAX_MEMORY_SIZE + 2000))
    for line in (f"POST /api/v3{team.comments_path}", "POST /login"):
        assert status_of(site, line, login | CHUNKED, too_much, hang_up=False) == 413
        assert status_of(site, line, login | {"Content-Length": 10**9}, b"", hang_up=False) == 413
    fetch, too_much = f"POST /{team.repository}.git/git-upload-pack", chunk(bytes(2**24 + 2**16))
    assert status_of(site, fetch, git_login | CHUNKED, too_much, hang_up=False) == 413


def test_a_push_is_not_read_until_its_sender_is_known(team, site):
    push = f"POST /{team.repository}.git/git-receive-pack"
    assert status_of(site, push, CHUNKED, chunk(b"0000"), hang_up=False) == 401


def test_a_server_that_cannot_undo_chunks_refuses_them(team, client, login, git_login, merge):
    """Like `runserver`, the test client does not set `wsgi.input_terminated`."""
    push = f"/{team.repository}.git/git-receive-pack"
    for method, url, caller in [("PUT", merge, login), ("POST", push, git_login)]:
        assert client.generic(method, url, headers=caller | CHUNKED).status_code == 411
    assert client.post("/login", headers=CHUNKED).status_code == 411
