"""Finds secrets in a reply, however it quotes them, and puts *** in their place.

The ways to escape a secret are too many to list, since they mix and nest. So the text is unescaped
one level at a time, each level is searched, and what is found is traced back to the original.
"""

import html
import re
from bisect import bisect_left, bisect_right
from collections.abc import Iterable, Iterator
from html.entities import html5

MASK = "***"
DEEPEST = 5
SHORTEST = 4  # A secret that unescapes to less would match ordinary text.

ESCAPE = re.compile(
    r"""
      %[cd][0-9a-f] %[89ab][0-9a-f]             # UTF-8, percent-encoded
    | %e[0-9a-f] (?: %[89ab][0-9a-f] ){2}
    | %f[0-4] (?: %[89ab][0-9a-f] ){3}
    | %[0-9a-f]{2}
    | \\ud[89ab][0-9a-f]{2} \\ud[c-f][0-9a-f]{2}  # JSON, and other languages' strings
    | \\u[0-9a-f]{4} | \\x[0-9a-f]{2} | \\["'/\\]
    | &\#[0-9]{1,8}; | &\#x[0-9a-f]{1,8}; | &[a-z][a-z0-9]{1,31};  # HTML
    """,
    re.VERBOSE | re.IGNORECASE | re.ASCII,
)
# What a cut can leave of one character: the start of an escape, or of its bytes.
UNFINISHED = re.compile(r"(?:[%\\&\x80-\xff\ud800-\udfff\ufffd][#\w]*)*", re.ASCII)
LONGEST_UNFINISHED = 40

Span = tuple[int, int]


class Masker:
    def __init__(self, secrets: Iterable[str] = ()) -> None:
        forms = set()
        for secret in filter(None, secrets):
            # Headers are read as Latin-1, whatever they were written in.
            for spelling in {secret, secret.encode().decode("latin-1")}:
                first, *deeper = _levels(spelling)
                forms.add(_fold(first))
                forms.update(_fold(form) for form in deeper if len(form) >= SHORTEST)
        self._forms = sorted(forms)

    def mask(self, text: str, *, cut: bool = False) -> str:
        """If the text was `cut`, the start of a secret at its end is masked too."""
        if not self._forms:
            return text
        levels, spans = _levels(text), list[Span]()
        for depth, level in enumerate(levels):
            if found := list(self._find(_fold(level), cut)):
                for outer in reversed(levels[:depth]):
                    origins = _origins(outer)
                    found = [(origins[start], origins[end]) for start, end in found]
                spans += found
        return _replace(text, spans) if spans else text

    def _find(self, text: str, cut: bool) -> Iterator[Span]:
        for form in self._forms:
            start = text.find(form)
            while start >= 0:
                yield start, start + len(form)
                start = text.find(form, start + len(form))
        if cut:
            yield from self._find_at_end(text)

    def _find_at_end(self, text: str) -> Iterator[Span]:
        near_the_end = range(max(0, len(text) - LONGEST_UNFINISHED), len(text) + 1)
        ends = [end for end in near_the_end if UNFINISHED.fullmatch(text, end)]
        initials = {form[0] for form in self._forms}
        for start in range(max(0, ends[0] - max(map(len, self._forms))), len(text)):
            if text[start] in initials:
                beginning = text[start : ends[bisect_right(ends, start)]]
                nearest = min(bisect_left(self._forms, beginning), len(self._forms) - 1)
                if self._forms[nearest].startswith(beginning):
                    yield start, len(text)
                    return


def _fold(text: str) -> str:
    """In a query, + may or may not stand for a space."""
    return text.replace("+", " ")


def _levels(text: str) -> list[str]:
    """The text, then the text unescaped once, and so on until that changes nothing."""
    levels = [text]
    while len(levels) <= DEEPEST and ("%" in text or "\\" in text or "&" in text):
        text = ESCAPE.sub(lambda match: _unescape(match[0]), text)
        if text == levels[-1]:
            break
        levels.append(text)
    return levels


def _unescape(escape: str) -> str:
    if escape[0] == "&":
        return html.unescape(escape) if escape[1] == "#" else html5.get(escape[1:], escape)
    if len(escape) == 2:
        return escape[1]
    data = bytes.fromhex(re.sub(r"%|\\.", "", escape))
    if escape[1] in "uU":
        return data.decode("utf-16-be", "surrogatepass")
    return data.decode("latin-1" if len(data) == 1 else "utf-8", "replace")


def _origins(text: str) -> list[int]:
    """For each position in the text once it is unescaped, the position that it came from."""
    origins, done = list[int](), 0
    for match in ESCAPE.finditer(text):
        if (plain := _unescape(match[0])) != match[0]:
            origins += range(done, match.start())
            origins += [match.start()] * len(plain)
            done = match.end()
    return [*origins, *range(done, len(text) + 1)]


def _replace(text: str, spans: list[Span]) -> str:
    """Spans that overlap get one mask."""
    pieces, done = [], 0
    for start, end in sorted(spans):
        if start >= done:
            pieces += [text[done:start], MASK]
        done = max(done, end)
    return "".join([*pieces, text[done:]])
