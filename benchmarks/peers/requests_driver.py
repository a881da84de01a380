"""Webhooks by hand: a bare loop over a `requests` adapter, and a task that signs and logs."""

import hmac
import time

from django.db import connection
from requests import PreparedRequest
from requests.adapters import HTTPAdapter

from benchmarks import driver

BODY = b'"%s"' % (b"x" * 2046)
URLS = [f"http://127.0.0.1:{port}/" for port in driver.OPTIONS.get("ports", ())]
adapter = HTTPAdapter(pool_connections=len(URLS) + 1, pool_maxsize=50)


def post(number, **headers):
    request = PreparedRequest()
    headers["Content-Type"] = "application/json"
    request.prepare(method="POST", url=URLS[number % len(URLS)], headers=headers, data=BODY)
    response = adapter.send(request, timeout=15)
    assert (response.status_code, response.content) == (200, b"")


def deliver(number):
    signed = f"{number}.{time.time():.0f}.".encode() + BODY
    post(number, Signature=hmac.digest(b"secret", signed, "sha256").hex())
    with connection.cursor() as cursor:
        cursor.execute("INSERT INTO project_entry (workspace, amount) VALUES (%s, 200)", [number])
    driver.handled(number)


def loop():
    for number in range(driver.COUNT):
        post(number)


if __name__ == "__main__":
    driver.main({"fill": lambda: None, "work": lambda: driver.timed(loop)})
