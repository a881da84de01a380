"""Users' Markdown. Raw HTML stays text, and the parser refuses script URLs."""

from django.utils.safestring import SafeString
from markdown_it import MarkdownIt

_parser = MarkdownIt("commonmark", {"html": False, "breaks": True}).enable(
    ["table", "strikethrough"]
)


def render(text: str) -> SafeString:
    return SafeString(_parser.render(text))
