"""One comment in a repository with 10,000 watchers, and an inbox of 50,000 threads."""

import time

from benchmarks import driver
from benchmarks.harness import child

WATCHERS = 10_000

ADD_WATCHERS = """
    WITH accounts AS (
        INSERT INTO accounts_account (login, kind)
        SELECT 'watcher' || n, 'User' FROM generate_series(1, %(count)s) AS n RETURNING id
    ), users AS (
        INSERT INTO accounts_user
            (account_ptr_id, password, email, is_superuser, is_active, is_staff)
        SELECT id, '!', id || '@localhost', false, true, false FROM accounts
    )
    INSERT INTO notifications_subscription
        (workspace, scope, thread, user_id, reason, muted, changed_at)
    SELECT %(workspace)s, %(scope)s, '', id, 'subscribed', false, now() FROM accounts
"""

ADD_THREADS = """
    INSERT INTO notifications_notification
        (workspace, scope, thread, user_id, place, title, url, reason, updated_at)
    SELECT %(workspace)s, (%(scopes)s::text[])[n %% 200 + 1], 'issues/' || n, %(user)s, '',
        'Thread ' || n, '', 'subscribed', now() - n * interval '1 minute'
    FROM generate_series(1, 50000) AS n
"""


def run(server):
    server.report(__name__, "fan_out")
    server.report(__name__, "inbox")


def team(name):
    from forge.accounts.services import create_user
    from forge.issues.services import open_issue
    from forge.repos.services import create_repository
    from tenancy.transaction import unit_of_work

    user = create_user(login=name, email=f"{name}@localhost")
    with unit_of_work(user):
        repository = create_repository(actor=user, owner=user, name="work", private=False)
        return user, open_issue(actor=user, repository=repository, title="News")


def fan_out():
    driver.set_up_forge()
    from django.db import connection

    from forge.issues.comments import add_comment
    from tenancy.transaction import unit_of_work

    def value(query, *params):
        return connection.connection.execute(query, params).fetchone()[0]

    def comment(user, issue):
        with unit_of_work(user):
            add_comment(actor=user, issue=issue, body="Hello")

    famous, quiet = team("famous"), team("quiet")
    with child("forge", "drain_outbox", "-v0"):
        time.sleep(3)
        keys = {"workspace": famous[0].pk, "scope": famous[1].repository_id}
        connection.connection.execute(ADD_WATCHERS, {"count": WATCHERS, **keys})
        started = time.monotonic()
        comment(*famous)
        while value("SELECT count(*) FROM notifications_notification") < WATCHERS:
            assert time.monotonic() - started < 60
            comment(*quiet)
            time.sleep(0.05)
        seconds = time.monotonic() - started
        waits = """
            SELECT max(processed_at - created_at) FROM outbox_event
            WHERE actor_id = %s AND type = %s
        """
        longest = value(waits, str(quiet[0].pk), "issue.commented").total_seconds()
    print(f"{WATCHERS:,} inbox rows and mail jobs in {seconds:.2f} s")
    print(f"Meanwhile another workspace's events waited at most {longest * 1000:.0f} ms")


def inbox():
    driver.set_up_forge()
    from django.db import connection
    from django.test import Client

    from forge.accounts.services import create_token
    from forge.repos.services import create_repository
    from tenancy.transaction import unit_of_work

    user, _ = team("reader")
    with unit_of_work(user):
        token = create_token(user=user, name="benchmark")
        scopes = [create_repository(actor=user, owner=user, name=f"r{n}").pk for n in range(200)]
    connection.connection.execute(
        ADD_THREADS, {"workspace": user.pk, "scopes": scopes, "user": user.pk}
    )
    connection.connection.execute("VACUUM ANALYZE")
    client = Client(headers={"Host": "localhost", "Authorization": f"token {token}"})
    client.force_login(user)
    for path in ("/notifications/", "/notifications/?page=1000", "/api/v3/notifications"):
        assert "Thread" in client.get(path).text
        spent = driver.milliseconds(lambda path=path: client.get(path))
        print(f"{spent:.0f} ms for {path}, with 50,000 unread threads in 200 repositories")


if __name__ == "__main__":
    driver.main({"fan_out": fan_out, "inbox": inbox})
