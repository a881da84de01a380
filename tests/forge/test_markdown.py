import re

import pytest
from hypothesis import given
from hypothesis import strategies as st

from forge.markdown import mentions_in, render


@pytest.mark.parametrize(
    ("text", "names"),
    [
        ("@Ada, (@grace-h) and **@ada**.", ["ada", "grace-h"]),
        ("> @quoted\n\n| @cell |\n|---|\n\n# @heading", ["quoted", "cell", "heading"]),
        ("&#64;entity and \\@escaped", ["entity", "escaped"]),
        ("`@span`\n\n```\n@fence\n```\n\n    @indented", []),
        ("ada@example.com https://example.com/@user [@link](/x) ![@alt](/x)", []),
        ("@org/team @ada_l @adä @-x", []),
        ("@" + "a" * 40, []),
    ],
)
def test_a_mention_is_what_a_reader_sees_as_one(text, names):
    assert mentions_in(text) == names
    linked = re.findall(r'class="mention">@([\w-]+)', render(text))
    assert list(dict.fromkeys(map(str.lower, linked))) == names


PIECES = [
    "<script>",
    "<img src=x onerror=1>",
    "[a](",
    "javascript:1",
    "![",
    "]",
    ")",
    '"',
    "@a",
    "`",
    "\n",
]


@given(st.lists(st.sampled_from(PIECES), max_size=12).map("".join))
def test_no_text_becomes_a_script(text):
    for tag in re.findall(r"<[^>]*>", render(text)):
        assert not re.search(r'^<script|^<img src=x|="javascript:', tag)


@pytest.mark.parametrize(
    "text",
    [
        "[a]: /" + "x" * 8000 + "\n\n" + "[a] " * 1500,
        ("|a" * 200 + "\n" + "|-" * 200 + "\n" + "a\n" * 200 + "\n") * 40,
    ],
    ids=["links", "tables"],
)
def test_a_text_that_would_swell_is_shown_as_it_was_typed(text):
    assert render(text) == f"<pre>{text}</pre>"
