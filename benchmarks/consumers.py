"""The forge's consumers, on comments with five recipients and an endpoint, in 1,000 workspaces."""

import sys
from functools import partial

from benchmarks import driver
from benchmarks.harness import Contender, drain_rate, show

WORKSPACES = 1000
RECIPIENTS = 5
NETWORKS = {"WEBHOOKS_ALLOWED_NETWORKS": "127.0.0.1/32"}

# Whatever was consumed must have made its mail and its delivery.
UNFINISHED = f"""
    SELECT FROM outbox_event WHERE type = 'issue.commented'
    HAVING count(*) * ({RECIPIENTS} + 1) <> (
        SELECT count(*) FROM outbox_job JOIN outbox_event ON outbox_event.id = event_id
        WHERE type = 'issue.commented'
    )
"""
OURS = Contender("consumers", (sys.executable, "-m", __name__), UNFINISHED)


def run(server):
    contenders = [OURS.given(count=10_000), OURS.given(count=1000, singly=True)]
    batched, singly = server.compare(contenders, drain_rate)
    show("The forge's consumers, on comments", batched, "batches of one", singly)


def fill():
    driver.set_up_forge(**NETWORKS)
    from forge.accounts.services import create_user
    from forge.issues.comments import add_comment
    from forge.issues.services import open_issue
    from forge.orgs.services import create_organization, set_membership
    from forge.repos.following import set_watch
    from forge.repos.services import create_repository
    from tenancy.transaction import unit_of_work
    from webhooks.destinations import check_url
    from webhooks.endpoints import create_endpoint
    from webhooks.host import Place

    destination, issues = check_url("http://127.0.0.1:1/never-sent"), []
    for n in range(WORKSPACES):
        names = [f"user{n}-{i}" for i in range(RECIPIENTS + 1)]
        author, *watchers = (create_user(login=name, email=f"{name}@localhost") for name in names)
        org = create_organization(actor=author, login=f"team{n}")
        with unit_of_work(org):
            repository = create_repository(actor=author, owner=org, name="work")
            for user in watchers:
                set_membership(actor=author, organization=org, user=user, role="member")
                set_watch(actor=user, repository=repository, watch="watching")
            create_endpoint(Place(org, repository), destination, actor=author)
            issues.append(open_issue(actor=author, repository=repository, title="A question"))
    consume()
    for n in range(driver.COUNT):
        issue = issues[n % WORKSPACES]
        with unit_of_work(issue.workspace_id):
            add_comment(actor=issue.author, issue=issue, body=f"Try **{n}**, then `run` it again.")


def work():
    driver.set_up_forge(migrate=False, **NETWORKS)
    if driver.OPTIONS.get("singly"):  # It still claims in batches.
        from outbox._worker.consumers.lines import BatchSize

        BatchSize.events = property(lambda size: 1, lambda size, events: None)
    driver.timed(consume)


consume = partial(driver.drain_outbox, "--once", "--only=events")

if __name__ == "__main__":
    driver.main({"fill": fill, "work": work})
