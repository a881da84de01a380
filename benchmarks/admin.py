"""Milliseconds for each operator's page and command, with 5 million events and 1 million jobs."""

from contextlib import suppress
from io import StringIO

from benchmarks import driver

# Each says which state the nth of a million rows is in.
SHAPES = {
    "a week's history and an incident": """
        CASE WHEN n BETWEEN 900000 AND 919999 THEN 'set_aside' WHEN n > 980000 THEN 'ready'
            WHEN n > 960000 THEN 'scheduled' WHEN n < 3 THEN 'held' ELSE 'processed' END
    """,
    "all of it waiting": "CASE WHEN n < 3 THEN 'set_aside' ELSE 'ready' END",
}

FILL = """
    INSERT INTO {table} (
        {name}, workspace, lane, scope, payload, state, attempts, cause, last_error, created_at,
        due_at, processed_at
    )
    SELECT 'kind.' || i % 7, i % 10000, i % 10000, i % 50000, jsonb_build_object('id', i), state,
        failed::int, CASE WHEN failed THEN 'ValueError' ELSE '' END,
        CASE WHEN failed THEN 'ValueError: no such row ' || i ELSE '' END,
        at, at, CASE state WHEN 'processed' THEN at END
    FROM generate_series(1, {millions} * 1000000) AS i,
        LATERAL (SELECT i / {millions} AS n) AS position,
        LATERAL (SELECT {shape} AS state, now() - (1e6 - n) * interval '0.6 s' AS at) AS facts,
        LATERAL (SELECT state IN ('set_aside', 'scheduled') AS failed) AS outcome
"""

EVENTS = "/admin/outbox/outboxevent/"
PAGES = [
    "/admin/outbox/overview/",
    "/metrics",
    "/admin/outbox/outboxjob/",
    "/admin/outbox/outboxjob/?state=stuck",
    "/admin/outbox/outboxjob/999999/change/",
    f"{EVENTS}4999999/change/",
    f"{EVENTS}retry/?state=set_aside",
    f"{EVENTS}discard/?workspace=77",
    *(f"{EVENTS}?state={state}" for state in ("stuck", "running", "set_aside", "processed")),
    *(f"{EVENTS}?{query}" for query in ("", "workspace=77", "name=none", "consumer=none")),
    *(f"{EVENTS}?{query}" for query in ("q=12345", "q=nothing", "since=1h&workspace=77")),
]


def run(server):
    for shape in SHAPES:
        print(f"  With {shape}:")
        server.report(__name__, "measure", shape=shape)


def measure():
    driver.set_up_forge(METRICS_TOKEN="token")
    from django.core.management import call_command
    from django.db import connection
    from django.test import Client

    from forge.accounts.services import create_user

    shape = SHAPES[driver.OPTIONS["shape"]]
    for table, name, millions in [("outbox_event", "type", 5), ("outbox_job", "name", 1)]:
        connection.connection.execute(
            FILL.format(table=table, name=name, millions=millions, shape=shape)
        )
    connection.connection.execute("VACUUM ANALYZE")

    client = Client(headers={"Host": "localhost", "Authorization": "Bearer token"})
    client.force_login(create_user(login="operator", email="operator@localhost", staff=True))

    def open_page(path):
        assert client.get(path).status_code == 200, path

    def command(*arguments):
        output = StringIO()
        with suppress(SystemExit):
            call_command(*arguments, stdout=output)
        return output.getvalue().strip()

    for path in PAGES:
        print(f"{driver.milliseconds(lambda path=path: open_page(path)):9,.0f}  {path}")
    print(f"{driver.milliseconds(lambda: command('outbox_status')):9,.0f}  outbox_status")
    said = []
    retry = ("outbox_retry", "events", "--state=set_aside")
    print(f"{driver.milliseconds(lambda: said.append(command(*retry)), 1):9,.0f}  {said[0]}")


if __name__ == "__main__":
    driver.main({"measure": measure})
