"""Replies that quote an endpoint's credentials."""

import html
import json
from urllib.parse import quote, quote_plus

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.support.queue import only
from webhooks import transport
from webhooks.masking import Masker
from webhooks.models import Attempt
from webhooks.signing import standard_form

TOKEN = 'TOKEN/abc+def== <é&"\\😀>end'


def percent(text):
    return quote(text, safe="")


def as_json(text):
    return json.dumps(text)[1:-1].replace("/", "\\/").replace("&", "\\u0026")


QUOTINGS = {
    "as it is": str,
    "percent": percent,
    "partly": quote,
    "plus": quote_plus,
    "every byte, lower case": lambda text: "".join(f"%{byte:02x}" for byte in text.encode()),
    "twice": lambda text: percent(quote_plus(text)),
    "json": as_json,
    "html": html.escape,
    "html, decimal": lambda text: "".join(f"&#{ord(letter)};" for letter in text),
    "html, hexadecimal": lambda text: "".join(f"&#x{ord(letter):X};" for letter in text),
    "html in json": lambda text: as_json(html.escape(text)),
    "json in a url": lambda text: percent(as_json(text)),
    "utf-8 read as latin-1": lambda text: text.encode().decode("latin-1"),
}
each_quoting = pytest.mark.parametrize("quoting", QUOTINGS.values(), ids=QUOTINGS)


def test_a_redirect_that_quotes_the_url_is_stored_masked(shop, receiver):
    shop.add("/in?key=TOKEN/abc+def==")
    receiver.answer = lambda h: h.reply(
        302, as_json(h.path).encode(), Location=f"/login?next={percent(h.path)}"
    )
    shop.sell()
    assert only(Attempt).reply_headers["location"] == "/login?next=%2Fin%3Fkey%3D***"
    assert only(Attempt).reply == "\\/in?key=***"


def test_a_credential_that_straddles_a_cut_is_stored_masked(shop):
    shop.add("/in?key=TOKEN/abc+def==")
    quoted = percent("TOKEN/abc+def==")
    shop.answer(400, f"{'.' * 2035}{quoted}".encode(), Location=f"{'.' * 287}{quoted}")
    shop.sell()
    assert only(Attempt).reply == f"{'.' * 2035}***"
    assert only(Attempt).reply_headers["location"] == f"{'.' * 287}***"


def test_a_secret_is_masked_in_its_standard_form_and_in_a_headers_name(shop):
    shop.add(secret="Typed-Secret")
    shop.answer(401, percent(standard_form("Typed-Secret")).encode(), **{"X-Typed-Secret": "1"})
    shop.sell()
    assert (only(Attempt).reply, only(Attempt).reply_headers["x-***"]) == ("whsec_***", "1")


def test_an_error_that_quotes_a_credential_is_stored_masked(shop, monkeypatch):
    def fail(*args, **options):
        raise OSError("No route for TOKEN%2fabc")

    shop.add("/in?key=TOKEN/abc")
    monkeypatch.setattr("socket.socket.send", fail)
    shop.sell()
    assert only(Attempt).error == "No route for ***"


def test_a_malformed_reply_puts_no_credential_in_the_log(receiver, caplog):
    caplog.set_level("DEBUG")
    reply = b"HTTP/1.1 200 OK\r\nContent-Length: 0\r\nnot a header\r\n\r\n"
    receiver.answer = lambda handler: handler.wfile.write(reply)
    assert transport.post(f"{receiver.url}/in?key=TOKEN", {}, b"{}").ok
    assert "TOKEN" not in caplog.text


@each_quoting
def test_a_secret_is_masked_however_it_is_quoted(quoting):
    text = f"a%20b={quoting(TOKEN)}&amp;c={quoting(TOKEN)}\\n"
    assert Masker([TOKEN]).mask(text) == "a%20b=***&amp;c=***\\n"


@each_quoting
def test_a_secret_is_masked_wherever_the_cut_falls(quoting):
    quoted = quoting(TOKEN).encode()
    for end in range(len(quoting(TOKEN[0])), len(quoted) + 1):
        text = f"key={quoted[:end].decode(errors='replace')}"
        assert Masker([TOKEN]).mask(text, cut=True) == "key=***", text


@given(
    st.text("ab12F%&#;\\/+ nué", min_size=4, max_size=12).map("S{}E".format),
    st.lists(st.sampled_from([percent, quote_plus, as_json, html.escape]), max_size=3),
)
def test_a_secret_that_looks_escaped_itself_is_masked(secret, quotings):
    text = secret
    for quoting in quotings:
        text = quoting(text)
    assert Masker([secret]).mask(f"({text})") == "(***)"


def test_secrets_that_overlap_leave_nothing_of_either():
    assert Masker(["abcdef", "defghi"]).mask("<abcdefghi>") == "<***>"


@pytest.mark.parametrize("text", ["", "ok", "100% &c; \\q %C3%28 &#99999999; \\ud800", "TOKEN/abc"])
def test_other_text_is_left_as_it_is(text):
    assert Masker([TOKEN]).mask(text) == text
