"""What an operator does to upgrade: commands and HTTP requests, and nothing from the inside."""

import email
import email.policy
import re
import subprocess
import sys

import requests

from tests.support.basics import wait_until
from tests.support.processes import ROOT
from tests.upgrade.old_data_dir import FACTS, query

UNFINISHED = """
    SELECT 'event', id, type, state, last_error FROM outbox_event WHERE state <> 'processed'
    UNION ALL
    SELECT 'job', id, name, state, last_error FROM outbox_job WHERE state <> 'processed'
"""


def manage(machine, *arguments):
    done = machine.manage(*arguments)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def keep_database_up(machine):
    """Workers leave a dead one's rows alone for ten seconds after each start of the server."""
    script = "print('Waiting', flush=True); input()"
    command = [sys.executable, ROOT / "manage.py", "shell", "--no-imports", "--command", script]
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    machine.started.append(subprocess.Popen(command, env=machine.env, text=True, **pipes))
    assert "Waiting\n" in machine.started[-1].stdout


class Forge:
    """The current code, serving the old DATA_DIR. Its webhooks can reach only the receiver."""

    def __init__(self, machine, receiver):
        self.machine, self.receiver = machine, receiver
        machine.env["WEBHOOKS_ALLOWED_NETWORKS"] = f"127.0.0.1/32:{receiver.server_port}"
        _, shown = machine.up(port=0)
        assert "Serving" in shown, shown
        self.url = re.search(r"http://127\.0\.0\.1:\d+", shown)[0]

    def api(self, login, method, path, body=None, **headers):
        headers["Authorization"] = f"token {FACTS['tokens'][login]}"
        with browser() as session:
            url = f"{self.url}/api/v3{path}"
            return session.request(method, url, json=body, headers=headers, timeout=30)

    def page(self, session, path):
        return session.get(self.url + path, allow_redirects=False, timeout=30)

    def submit(self, session, path, **fields):
        assert self.page(session, path).status_code == 200
        fields["csrfmiddlewaretoken"] = session.cookies["csrftoken"]
        return session.post(self.url + path, fields, allow_redirects=False, timeout=30)

    def move_hooks_to_receiver(self):
        """Their old port may be anyone's here. `gone` is disabled, so it can keep its URL."""
        for name, hook in FACTS["hooks"].items():
            if name != "gone":
                change = {"config": {"url": f"{self.receiver.url}/{name}"}}
                answer = self.api(hook["owner"], "PATCH", hook["path"], change)
                assert answer.status_code == 200, answer.text

    def resume_everything(self):
        """In the admin, with a session from before the upgrade."""
        pauses = [pk for (pk,) in query(self.machine, "SELECT id FROM outbox_pause")]
        with browser() as session:
            session.cookies["sessionid"] = FACTS["operator_session"]
            self.submit(session, "/admin/outbox/pause/", action="resume", _selected_action=pauses)
        assert query(self.machine, "SELECT id FROM outbox_pause") == []

    def unfinished_work(self):
        return query(self.machine, UNFINISHED)

    def wait_for_the_worker(self):
        try:
            wait_until(lambda: not self.unfinished_work(), timeout=60)
        except AssertionError:
            logs = "".join(log.read_text() for log in self.machine.folder.glob("*.log"))
            raise AssertionError(f"Never finished: {self.unfinished_work()}\n{logs}") from None

    def mail_to(self, login):
        """Return the plain text of each mail, from before the upgrade and after."""
        files = (self.machine.data / "mail").iterdir()
        sent = [each for file in files for each in file.read_bytes().split(b"-" * 79 + b"\n")]
        mails = [email.message_from_bytes(each, policy=email.policy.default) for each in sent]
        theirs = [mail for mail in mails if mail["To"] == f"{login}@example.test"]
        return [mail.get_body(["plain"]).get_content() for mail in theirs]

    def webhooks_to(self, name):
        return [each for each in self.receiver.received if each.path == f"/{name}"]


def browser():
    session = requests.Session()
    session.trust_env = False
    return session
