"""Signed and logged deliveries of 2 kB, each endpoint in a workspace and on a port of its own."""

import sys
from functools import partial

from django.core.management import call_command

from benchmarks import driver
from benchmarks.contenders import PROCRASTINATE, PYTHON
from benchmarks.harness import Contender, drain_rate, show
from benchmarks.receiver import receiver

IN_FLIGHT = 256
SLOW_MS = 200

SETTINGS = {
    "INSTALLED_APPS": ["tenancy", "outbox", "webhooks"],
    "WEBHOOKS_ALLOWED_NETWORKS": ["127.0.0.1/32"],
}
OURS = Contender(
    "deliveries",
    (sys.executable, "-m", __name__),
    "SELECT FROM webhooks_delivery WHERE state <> 'delivered' LIMIT 1",
    {"count": 20_000, "settings": SETTINGS, "path": "/"},
)
BARE = Contender("requests", (PYTHON, "-m", "benchmarks.peers.requests_driver"))


def run(server):
    with receiver(100) as ports:
        contenders = [OURS, PROCRASTINATE.given(count=4000), BARE.given(count=20_000)]
        ours, procrastinate, bare = server.compare(
            [each.given(ports=ports) for each in contenders], drain_rate
        )
    show("Deliveries to 100 fast endpoints", ours, "procrastinate", procrastinate)
    show("Deliveries to 100 fast endpoints", ours, "a bare `requests` loop", bare)
    with receiver(1000) as ports:
        [ours] = server.compare([OURS.given(ports=ports, path=f"/wait/{SLOW_MS}")], drain_rate)
    limit = IN_FLIGHT * 1000 / SLOW_MS
    show(f"Deliveries to 1,000 endpoints of {SLOW_MS} ms", ours, f"{IN_FLIGHT} in flight", limit)


def fill():
    from django.utils import timezone

    from outbox.consumers import Envelope
    from tenancy.transaction import unit_of_work
    from webhooks.destinations import check_url
    from webhooks.endpoints import create_endpoint
    from webhooks.fanout import Webhook, fan_out
    from webhooks.host import Place

    call_command("migrate", verbosity=0)
    ports, path = driver.OPTIONS["ports"], driver.OPTIONS["path"]
    for port in ports:
        destination = check_url(f"http://127.0.0.1:{port}{path}")
        with unit_of_work(port):
            create_endpoint(Place(port), destination)
    call_command("drain_outbox", once=True, verbosity=0)  # The pings.
    for start in range(0, driver.COUNT, 1000):
        events = [
            Envelope(n, str(ports[n % len(ports)]), None, "", timezone.now(), None)
            for n in range(start, start + 1000)
        ]
        with unit_of_work(ports):
            fan_out([Webhook(event, "happened", lambda: "x" * 2046) for event in events])


if __name__ == "__main__":
    driver.set_up_django("benchmarks.project.settings")
    drain = partial(driver.drain_outbox, "--once")
    driver.main({"fill": fill, "work": partial(driver.timed, drain)})
