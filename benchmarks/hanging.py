"""Commit to arrival at a healthy endpoint, while 1,000 others hang with 50 deliveries each."""

import time
from statistics import quantiles

from benchmarks import driver
from benchmarks.harness import child
from benchmarks.receiver import arrivals, receiver

SECONDS = 40  # Long enough for the hanging requests to time out twice.
PER_SECOND = 20


def run(server):
    server.report(__name__, "measure")


def measure():
    with receiver() as [port]:
        url = f"http://127.0.0.1:{port}"
        driver.set_up_forge(WEBHOOKS_ALLOWED_NETWORKS=f"127.0.0.1/32:{port}")
        hanging = [team_with_hook(f"hanging{n}", f"{url}/hang", endpoints=20) for n in range(50)]
        for team in hanging:
            open_issues(team, 50)
        healthy = team_with_hook("healthy", f"{url}/timed")
        with child("forge", "drain_outbox", "--once", "--only=events", "-v0") as fan_out:
            fan_out.wait()

        from outbox.models import Pause

        for user, _ in hanging:
            Pause.objects.create(kind="workspace", name=user.pk)
        with child("forge", "drain_outbox", "-v0"):
            time.sleep(3)  # For it to start and go idle.
            Pause.objects.all().delete()  # They all begin to hang together.
            sent = {}
            for _ in range(SECONDS * PER_SECOND):
                sent[open_issues(healthy, 1)] = time.monotonic()
                time.sleep(1 / PER_SECOND)
            time.sleep(2)
        arrived = arrivals(port)

    delays = [1000 * (at - sent[body["issue"]["id"]]) for at, body in arrived if "issue" in body]
    cuts = quantiles(delays, n=100)
    figures = f"p50 {cuts[49]:.0f} ms, p99 {cuts[98]:.0f} ms, at worst {max(delays):.0f} ms"
    print(f"{len(delays)} of {len(sent)} arrived: {figures}")


def team_with_hook(name, url, endpoints=1):
    from forge.accounts.services import create_user
    from forge.repos.services import create_repository
    from tenancy.transaction import unit_of_work
    from webhooks.destinations import check_url
    from webhooks.endpoints import create_endpoint
    from webhooks.host import Place

    user, destination = create_user(login=name, email=f"{name}@localhost"), check_url(url)
    with unit_of_work(user):
        repository = create_repository(actor=user, owner=user, name="work")
        for _ in range(endpoints):
            create_endpoint(Place(user, repository), destination, actor=user, events=["issues"])
    return user, repository


def open_issues(team, count):
    """Open one issue, announce it `count` times, and return its id."""
    from forge.issues.events import IssueOpened
    from forge.issues.services import open_issue
    from outbox.events import publish_many
    from tenancy.transaction import unit_of_work

    user, repository = team
    with unit_of_work(user):
        issue = open_issue(actor=user, repository=repository, title="Something happened")
        publish_many([IssueOpened(issue_id=issue.pk)] * (count - 1), actor=user, scope=repository)
    return issue.pk


if __name__ == "__main__":
    driver.main({"measure": measure})
