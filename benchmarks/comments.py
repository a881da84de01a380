"""Comments through the API, and their webhooks, on the forge and on Gitea."""

import os
import socket
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from statistics import median
from subprocess import check_output
from tempfile import TemporaryDirectory

import requests

from benchmarks.harness import ROOT, RUNS, medians, show, started
from benchmarks.peers.gitea import gitea
from benchmarks.receiver import arrivals, receiver

CLIENTS = 8
COMMENTS_EACH = 100
SINGLE_COMMENTS = 40


def run(server):
    with receiver() as [port]:
        rounds = [[measure(server, each, port) for each in (forge, gitea)] for _ in range(RUNS)]
    ours, theirs = medians(rounds)
    show("Comment request to its webhook, p50", ours[0], "Gitea", theirs[0], " ms")
    show(f"Comments from {CLIENTS} clients, delivered", ours[1], "Gitea", theirs[1])


@contextmanager
def forge(server, database, port):
    """Run it as `up` does, and yield its API's address and a token."""
    with TemporaryDirectory(prefix="forge-bench-") as folder:
        env = os.environ | {"DATABASE_URL": server.url(database), "DATA_DIR": folder}
        env |= {"WEBHOOKS_ALLOWED_NETWORKS": "127.0.0.1/32", "EMAIL_URL": "dummymail://"}
        manage = [sys.executable, "-m", "forge"]
        check_output([*manage, "migrate"], env=env, cwd=ROOT)
        said = check_output([*manage, "create_user", "ada", "ada@localhost"], env=env, cwd=ROOT)
        web = [sys.executable, "-m", "gunicorn", "forge.site.wsgi", f"--bind=127.0.0.1:{port}"]
        web += ["--workers=2", "--threads=4", "--log-level=warning", "--no-control-socket"]
        with started(web, env) as master, started([*manage, "drain_outbox", "-v0"], env):
            try:
                yield f"http://127.0.0.1:{port}/api/v3", said.split()[-1].decode()
            finally:
                master.terminate()
                master.wait()


class Client:
    def __init__(self, api, token):
        self.api, self.session = api, requests.Session()
        self.session.trust_env = False
        self.session.headers["Authorization"] = f"token {token}"

    def post(self, path, **body):
        response = self.session.post(self.api + path, json=body, timeout=60)
        response.raise_for_status()
        return response.json()

    def wait_for_server(self):
        for _ in range(300):
            with suppress(requests.ConnectionError):
                return self.session.get(f"{self.api}/user").raise_for_status()
            time.sleep(0.1)
        sys.exit(f"Nothing answers at {self.api}.")

    def open_issue(self, repository, hook_port):
        self.post("/user/repos", name=repository, private=True)
        config = {"url": f"http://127.0.0.1:{hook_port}/timed", "content_type": "json"}
        hook = {"type": "gitea", "active": True, "events": ["issue_comment"], "config": config}
        self.post(f"/repos/ada/{repository}/hooks", **hook)
        self.post(f"/repos/ada/{repository}/issues", title="A question")
        self.comments = f"/repos/ada/{repository}/issues/1/comments"

    def comment(self, times=1):
        for n in range(times):
            self.post(self.comments, body=f"Try **{n}**, then `run` it again.")


def measure(server, site, hook_port):
    """Each client comments in a repository of its own."""
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    with server.copy_of("template0") as database, site(server, database, port) as (api, token):
        clients = [Client(api, token) for _ in range(CLIENTS)]
        for n, client in enumerate(clients):
            client.wait_for_server()
            client.open_issue(f"work{n}", hook_port)
            client.comment(5)
        last_arrival(hook_port, 5 * CLIENTS)

        delays = []
        for _ in range(SINGLE_COMMENTS):
            began = time.monotonic()
            clients[0].comment()
            delays.append(1000 * (last_arrival(hook_port, 1) - began))

        began, count = time.monotonic(), CLIENTS * COMMENTS_EACH
        with ThreadPoolExecutor(CLIENTS) as threads:
            list(threads.map(lambda client: client.comment(COMMENTS_EACH), clients))
        rate = count / (last_arrival(hook_port, count) - began)
        for client in clients:
            client.session.close()
        return median(delays), rate


def last_arrival(port, count):
    times = []
    for _ in range(1200):
        time.sleep(0.1)
        times += [at for at, body in arrivals(port) if "comment" in body]
        if len(times) >= count:
            return max(times)
    sys.exit(f"Only {len(times)} of {count} webhooks arrived.")
