"""Leave events, jobs and deliveries in every state, by giving real workers real trouble.

The order matters, because each worker takes whatever the steps before it left due.
"""

import multiprocessing
import os
import signal
from contextlib import contextmanager
from unittest import mock

from content import PLANS, WIDGETS
from django.core.management import call_command
from django.db import connections
from django.db.models.functions import Now
from django.test import Client
from outbox.retries import RetryPolicy

from forge.repos import pushes
from outbox.errors import PermanentError
from outbox.models import Worker
from tests.support.basics import wait_until

NOTIFY = "forge.consumers.notifier.notify"
SEND_MAIL = "notifications.smtp.send"


def leave_work_in_every_state(site):
    drain()
    _read_notifications(site)
    _fail_deliveries(site)
    _fail_for_good(site)
    _fail_for_now(site)
    _pause(site)
    _kill_workers(site)
    _work_with_no_worker(site)
    wait_until(lambda: not Worker.objects.filter(expires_at__gt=Now()).exists())


@contextmanager
def child(function, *arguments):
    """Run it in a copy of this process, patches included, until the block ends."""
    connections.close_all()
    process = multiprocessing.get_context("fork").Process(target=function, args=arguments)
    process.start()
    try:
        yield process
    finally:
        process.kill()
        process.join()


def drain(*arguments):
    with child(call_command, "drain_outbox", "--once", *arguments) as worker:
        worker.join()
        assert worker.exitcode == 0


def _read_notifications(site):
    first, second, *_ = site.call("member", "get", "/notifications")
    site.call("member", "patch", f"/notifications/threads/{first['id']}")
    site.call("member", "delete", f"/notifications/threads/{second['id']}")


def _fail_deliveries(site):
    site.add_hook("failing", "owner", WIDGETS, ["label"])
    with mock.patch("webhooks.health.RETRIES", RetryPolicy(attempts=1, backoff=(0,))):
        drain()
    for name in ("later", "much later"):
        site.call("owner", "post", f"{WIDGETS}/labels", {"name": name, "color": "00aaff"})
    with mock.patch("webhooks.health.RETRIES", RetryPolicy(attempts=10, backoff=(3600,))):
        drain()


def _fail_for_good(site):
    site.comment("Its event was set aside.")
    with mock.patch(NOTIFY, side_effect=PermanentError("It cannot be told.")):
        drain()
    site.comment("Its mail was set aside.")
    with mock.patch(SEND_MAIL, side_effect=PermanentError("The mail server refused it.")):
        drain()


def _fail_for_now(site):
    with mock.patch.object(RetryPolicy, "delay_after", return_value=3600):
        site.comment("Its event was backing off.")
        with mock.patch(NOTIFY, side_effect=RuntimeError("Not just now.")):
            drain()
        site.comment("Its mail was backing off.")
        with mock.patch(SEND_MAIL, side_effect=ConnectionRefusedError()):
            drain()


def _pause(site):
    """The test relies on the first pause, to move the endpoints before anything is sent."""

    def pause(kind, name):
        answer = site.admin.post("/admin/outbox/pause/add/", {"kind": kind, "name": name})
        assert answer.status_code == 302

    pause("job", "webhooks.deliver")
    site.comment("Its webhook was paused.")
    drain()
    site.call("rival", "post", f"{PLANS}/issues/1/comments", {"body": "Said inside globex."})
    site.push("rival", "globex", {"plan.txt": "Sell more gadgets.\n"})
    drain("--only", "events")
    pause("workspace", "globex")
    pause("consumer", "forge.webhook_fanout")
    site.comment("Its event was held, half consumed.")
    drain()


def _kill_workers(site):
    """The first worker's lease outlasts the others', so its rows are never recovered."""
    _leave_mail_and_an_event(site, "leased to a dead worker")
    _kill_a_worker([NOTIFY, SEND_MAIL], lease=25)

    _leave_mail_and_an_event(site, "suspected of a crash")
    _recover(_kill_a_worker([NOTIFY, SEND_MAIL], lease=2))
    _recover(_kill_a_worker([SEND_MAIL], "--only", "jobs", lease=2))  # A job takes two crashes.


def _leave_mail_and_an_event(site, fate):
    site.comment(f"Its mail was {fate}.")
    drain("--only", "events")
    site.comment(f"Its event was {fate}.")


def _kill_a_worker(stuck_in, *arguments, lease):
    """Kill it once it hangs in each of those functions, and return its process id."""
    hanging = {name: multiprocessing.Event() for name in (NOTIFY, SEND_MAIL)}

    def hang(name):
        hanging[name].set()
        signal.pause()

    with (
        mock.patch("outbox.conf.lease_seconds", return_value=lease),
        mock.patch(NOTIFY, side_effect=lambda notices: hang(NOTIFY)),
        mock.patch(SEND_MAIL, side_effect=lambda email: hang(SEND_MAIL)),
        child(call_command, "drain_outbox", *arguments) as worker,
    ):
        wait_until(lambda: all(hanging[name].is_set() for name in stuck_in))
    return worker.pid


def _recover(pid):
    """A worker takes the dead one's rows back, but is not allowed to run any of them."""
    wait_until(Worker.objects.filter(pid=pid, expires_at__lt=Now()).exists)
    with mock.patch("outbox.conf.lease_seconds", return_value=2):
        drain("--only", "forge.remove_files")


def _work_with_no_worker(site):
    call_command("outbox_replay", "forge.webhook_fanout", "--force", "--workspace=acme")
    site.comment("Its event was ready.")
    site.call("owner", "post", f"{WIDGETS}/releases", {"tag_name": "v2"})
    assert Client().post("/password", {"email": "rival@example.test"}).status_code < 400

    # Each push leaves a delayed job with the same key. The last is never announced.
    site.push("member", "member", {"src/widget.py": "SIZE = 3\n"}, "bigger")
    with child(_push_and_die, site) as server:
        server.join()


def _push_and_die(site):
    calls = iter([pushes.announce, lambda *arguments: os._exit(1)])
    with mock.patch.object(pushes, "announce", lambda *arguments: next(calls)(*arguments)):
        site.push("member", "member", {"src/widget.py": "SIZE = 4\n"}, "bigger")
