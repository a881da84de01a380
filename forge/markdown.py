"""Users' Markdown. Raw HTML stays text, and the parser refuses script URLs.

Mentions are found by the same pass that links them, so people are told exactly where a reader
sees a mention: not in code, a link or an email address.
"""

import re
from collections.abc import Iterator

from django.conf import settings
from django.utils.safestring import SafeString
from markdown_it import MarkdownIt
from markdown_it.rules_core import StateCore
from markdown_it.token import Token

MENTION = re.compile(r"(?<![\w@/`+.-])@([A-Za-z0-9](?:-?[A-Za-z0-9]){0,38})(?![\w@/]|-\w)")


def render(text: str) -> SafeString:
    return SafeString(_parser.render(text))


def mentions_in(text: str) -> list[str]:
    """Return the names that are mentioned, in lower case and in order, once each."""
    found: dict[str, list[str]] = {"mentions": []}
    if "@" in text or "&" in text:
        _parser.parse(text, found)
    return list(dict.fromkeys(found["mentions"]))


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
_parser.core.ruler.push("mentions", _link_mentions)
