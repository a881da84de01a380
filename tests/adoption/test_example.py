import re

from tests.support.processes import ROOT

MISTAKES = """
from rates.events import RateChanged
from rates.jobs import sync_rates

RateChanged(room_id=1, rate="high")
RateChanged(room=1, rate=2)
sync_rates.enqueue(property_id="one")
sync_rates.using(delay=1).enqueue()
"""

WITH_THE_FIXTURE = """
from rates.events import RateChanged
from tenancy.transaction import unit_of_work
from outbox.events import publish

def test_it(outbox):
    with unit_of_work("a"):
        publish(RateChanged(room_id=1, rate=2))
    assert outbox.published(RateChanged) == [RateChanged(room_id=1, rate=2)]
    outbox.drain()
"""


def test_the_tutorials_commands_print_what_it_says(installed, example, new_database):
    tutorial = (ROOT / "docs/tutorial.md").read_text()
    commands = re.findall(r"^python manage\.py (?:migrate|demo|test)\b.*", tutorial, re.M)
    script, url = "\n".join(["set -e", *commands]), new_database()
    printed = installed.run("sh", "-c", script, cwd=example, DATABASE_URL=url)

    [promised] = re.findall(r"```text\n(.*?)```", tutorial, re.S)
    for line in promised.splitlines():
        assert line.partition(" Took ")[0] in printed
    assert re.search(r"Ran [1-9]\d* tests.*\s+OK", printed)
    check = ["manage.py", "makemigrations", "--check"]
    assert "No changes" in installed.python(*check, cwd=example, DATABASE_URL=url)


def test_mypy_passes_the_example_and_catches_wrong_payloads_and_arguments(with_tools, example):
    (example / "rates/mistakes.py").write_text(MISTAKES)
    printed = with_tools.run("mypy", cwd=example, status=1, DATABASE_URL="postgres:///unused")
    places = re.findall(r"^(\S+:\d+): error", printed, re.M)
    assert set(places) == {f"rates/mistakes.py:{line}" for line in (5, 6, 7, 8)}, printed


def test_pytest_finds_the_fixture_unasked(with_tools, example, new_database):
    (example / "test_it.py").write_text(WITH_THE_FIXTURE)
    command = ["pytest", "--ds=hotels.settings", "test_it.py"]
    assert "1 passed" in with_tools.run(*command, cwd=example, DATABASE_URL=new_database())
