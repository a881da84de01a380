"""Users' Markdown. Raw HTML stays text, and the parser refuses script URLs.

Mentions are found by the same pass that links them, so people are told exactly where a reader
sees a mention: not in code, a link or an email address.
"""

import re
from collections.abc import Iterator
from contextlib import suppress
from urllib.parse import urljoin

from django.conf import settings
from django.utils.html import format_html
from django.utils.safestring import SafeString
from markdown_it import MarkdownIt
from markdown_it.rules_block import StateBlock
from markdown_it.rules_core import StateCore
from markdown_it.token import Token

MENTION = re.compile(r"(?<![\w@/`+.-])@([A-Za-z0-9](?:-?[A-Za-z0-9]){0,38})(?![\w@/]|-\w)")


class Swollen(Exception):
    """Reused links and padded table rows can turn a short text into hundreds of megabytes."""


def render(text: str, base: str = "") -> SafeString:
    """`base` is the page of the file that the text comes from, if it does."""
    try:
        tokens = _parser.parse(text)
    except Swollen:
        return format_html("<pre>{}</pre>", text)
    for token in (child for block in tokens for child in block.children or ()) if base else ():
        with suppress(ValueError):  # Not a URL at all.
            if token.type == "link_open":
                token.attrs["href"] = urljoin(base, str(token.attrs["href"]))
            elif token.type == "image":
                raw = re.sub(r"^(/[^/]+/[^/]+)/tree/", r"\1/raw/", base)
                token.attrs["src"] = urljoin(raw, str(token.attrs["src"]))
    return SafeString(_parser.renderer.render(tokens, _parser.options, {}))


def mentions_in(text: str) -> list[str]:
    """Return the names that are mentioned, in lower case and in order, once each."""
    found: dict[str, list[str]] = {"mentions": []}
    if "@" in text or "&" in text:
        with suppress(Swollen):
            _parser.parse(text, found)
    return list(dict.fromkeys(found["mentions"]))


def _limit_blocks(state: StateBlock, start: int, end: int, silent: bool) -> bool:
    if len(state.tokens) > 1000 + 2 * len(state.src):
        raise Swollen
    return False


def _limit_size(state: StateCore) -> None:
    inline = (child for block in state.tokens for child in block.children or ())
    in_links = sum(len(str(value)) for token in inline for value in token.attrs.values())
    if in_links + 5 * len(state.tokens) > 5000 + 10 * len(state.src):
        raise Swollen


def _link_mentions(state: StateCore) -> None:
    for block in state.tokens:
        if block.type != "inline" or not block.children:
            continue
        children: list[Token] = []
        links_open = 0
        for token in block.children:
            links_open += {"link_open": 1, "link_close": -1}.get(token.type, 0)
            is_prose = token.type == "text" and not links_open and "@" in token.content
            children += _split(token.content, state) if is_prose else [token]
        block.children = children


def _split(text: str, state: StateCore) -> Iterator[Token]:
    for position, part in enumerate(MENTION.split(text)):
        if position % 2 == 0:
            yield Token("text", "", 0, content=part)
            continue
        state.env.setdefault("mentions", []).append(part.lower())
        yield Token(
            "link_open", "a", 1, {"href": f"{settings.SITE_URL}/{part}", "class": "mention"}
        )
        yield Token("text", "", 0, content=f"@{part}")
        yield Token("link_close", "a", -1)


_parser = MarkdownIt("gfm-like", {"html": False, "breaks": True})
_parser.linkify.set({"fuzzy_link": False})  # type: ignore[union-attr]  # README.md is no link.
_parser.block.ruler.before("table", "limit", _limit_blocks)
_parser.core.ruler.push("limit", _limit_size)
_parser.core.ruler.push("mentions", _link_mentions)
