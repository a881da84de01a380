"""Milliseconds for every page, API route, command and git operation, at two sizes."""

import atexit
import json
import logging
import os
import shutil
import sys
import tempfile
from contextlib import suppress
from functools import partial
from io import StringIO
from pathlib import Path
from statistics import median

import environ

from benchmarks import driver
from benchmarks.harness import Contender, hear

SCALES = (1, 10)
SHOWN = 25
COMMANDS = [
    "outbox_status",
    "tenancy_report",
    "event_reference",
    "webhooks_reseal",
    "outbox_retry events --state=set_aside",
    "drain_outbox --once",
]


def run(server):
    results = []
    for scale in SCALES:
        contender = Contender("width", (sys.executable, "-m", __name__), options={"scale": scale})
        with (
            server.copy_of("template0") as database,
            server.step(contender, database, "measure") as process,
        ):
            results.append(hear(process))
            process.wait()
    usual, large = results
    for name in sorted(large, key=large.get, reverse=True)[:SHOWN]:
        print(f"{usual[name]:8,.0f}{large[name]:8,.0f}  {name}")
    for scale, times in zip(SCALES, results, strict=True):
        routes = [spent for name, spent in times.items() if " /" in name]
        print(
            f"At {scale} x: {len(routes)} routes and methods, median {median(routes):.0f} ms, "
            f"slowest {max(routes):.0f} ms, {sum(spent > 100 for spent in routes)} over 100 ms"
        )


def measure():
    folder = Path(tempfile.mkdtemp(prefix="forge-bench-"))
    atexit.register(shutil.rmtree, folder)
    given = {
        "DATABASES": {"default": environ.Env.db_url_config(driver.URL) | {"CONN_MAX_AGE": 600}},
        "ALLOWED_HOSTS": ["testserver", "127.0.0.1"],
        "ALLOW_SIGNUP": True,
        "EMAIL_BACKEND": "django.core.mail.backends.dummy.EmailBackend",
        "WEBHOOKS_ALLOWED_NETWORKS": ["127.0.0.1/32"],
    }
    os.environ.update(DATA_DIR=str(folder), TEST_SETTINGS=json.dumps(given))
    driver.set_up_django("tests.settings")
    logging.disable(logging.WARNING)
    from django.core.management import call_command

    from benchmarks import width_data
    from tests.factories import Team
    from tests.forge.world import populate
    from tests.support.receiver import Receiver

    call_command("migrate", run_syncdb=True, verbosity=0)
    with Receiver() as receiver:
        team, scale = Team(), driver.OPTIONS["scale"]
        ids = populate(team, receiver, "words")
        width_data.add_rows(team, ids, scale)
        times = dict(time_git(team, folder, scale))
        call_command("drain_outbox", once=True, verbosity=0)
        width_data.tidy()
        times.update(time_routes(team, receiver, ids | width_data.big_change(team)))
        for command in COMMANDS:
            times[command] = driver.milliseconds(partial(call, command.split()))
    driver.tell(times)


def call(words):
    from django.core.management import call_command

    with suppress(SystemExit):  # How outbox_status says that no worker is running.
        call_command(*words, stdout=StringIO())


def time_routes(team, receiver, ids):
    """As the owner. Each change is rolled back, so the time of its commit is left out."""
    from tests.forge.route_table import client_of, rules, try_route
    from tests.forge.world import any_body

    client, body = client_of(team.owner), any_body(receiver, team.member, team.owner)
    for route, method, _ in rules():
        tries = [try_route(client, team.owner, team, route, method, ids, body) for _ in range(3)]
        assert tries[0].status_code < 400 or route.endswith("/merge"), (method, route, tries[0])
        yield f"{method} {route}", 1000 * median(each.seconds for each in tries)


def time_git(team, folder, scale):
    """With the real client, through gunicorn."""
    from benchmarks import width_data
    from tests.support.api import token_for
    from tests.support.git import Clone, remote
    from tests.support.processes import Processes

    processes = Processes(folder)
    try:
        url = remote(processes.web(), team.repository, token_for(team.owner))
        clone = Clone(url, folder / "first")
        width_data.add_history(clone, scale)
        yield "git push of the whole history", driver.milliseconds(clone.push, 1)
        yield "git clone", driver.milliseconds(lambda: Clone(url, folder / "second"), 1)
        yield "git fetch", driver.milliseconds(lambda: clone.git("fetch"))
        clone.commit("one", b"more")
        yield "git push of one commit", driver.milliseconds(clone.push, 1)
        width_data.change_files(clone)
        clone.push("topic", "--force")
    finally:
        processes.kill_all()


if __name__ == "__main__":
    driver.main({"measure": measure})
