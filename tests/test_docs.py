"""The README's code runs, and the manual's links lead somewhere."""

import re

import pytest
from django.core.mail import send_mail

from benchmarks.chart import chart
from forge.consumers.reference import event_reference
from tests.factories import OrgFactory
from tests.lab.models import Note, Org
from tests.support.processes import ROOT
from tests.support.queue import drain, only

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def test_the_readmes_code_runs(commits, smtp):
    [code] = re.findall(r"```python\n(.*?)```", (ROOT / "README.md").read_text(), re.S)
    names = {"__name__": __name__, "Note": Note, "Org": Org, "send_mail": send_mail}
    exec(code, names)
    names["add_note"](OrgFactory(), "three short words")
    drain()
    assert (only(Note).words, smtp.recipients) == (3, ["team@example.com"])


def test_the_event_reference_is_current():
    written = (ROOT / "docs/event-reference.md").read_text()
    assert written.strip() == event_reference(), "Run: manage.py event_reference"


def test_the_chart_is_current():
    written = (ROOT / "docs/performance.svg").read_text()
    assert written == chart(), "Run: python -m benchmarks.chart"


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_every_link_leads_somewhere(page):
    for path, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text()):
        target = page.parent / path if path else page
        assert target.exists(), path
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text(), re.M)
            assert anchor in [
                re.sub("[`']", "", each).lower().replace(" ", "-") for each in headings
            ], anchor


def test_the_tutorials_code_is_the_examples():
    source = "".join(path.read_text() for path in (ROOT / "example").rglob("*.py"))
    blocks = re.findall(r"```python\n(.*?)```", (ROOT / "docs/tutorial.md").read_text(), re.S)
    assert blocks
    assert [block for block in blocks if block not in source] == []
