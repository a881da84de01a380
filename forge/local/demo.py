"""Posts one comment through the real API, and watches it arrive everywhere."""

import quopri
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import requests
from django.conf import settings

from forge.accounts.models import User
from forge.accounts.services import create_token
from forge.local.demo_data import DemoData, create_demo_data, find_demo_data
from forge.local.demo_push import push_demo_branch
from forge.local.errors import CannotRun
from forge.local.receiver import PATH, Receiver
from notifications.models import Notification
from notifications.sending import send_email
from outbox.models import OutboxEvent, OutboxJob, State
from tenancy.transaction import unit_of_work
from webhooks.destinations import check_url
from webhooks.endpoints import rotate_secret, update_endpoint

ARRIVAL_TIMEOUT = 30.0
TOKEN_NAME = "The demo, while it plays"


class Demo:
    def __init__(self, address: str, receiver: Receiver) -> None:
        self.address = address
        self.receiver = receiver
        self.is_first_run = not User.objects.exists()
        self.data = find_demo_data()
        if self.data and self.data.hook.url.endswith(PATH):  # Unless someone has taken it over.
            self._point_at_receiver(self.data)

    def _point_at_receiver(self, data: DemoData) -> None:
        """It has a new port and a new secret on each run."""
        destination = check_url(self.receiver.url)
        with unit_of_work(data.repository.workspace):
            update_endpoint(data.hook, destination=destination)
            rotate_secret(data.hook, secret=self.receiver.secret, overlap=False)

    def play(self, while_waiting: Callable[[], None]) -> None:
        data = self.data = self.data or create_demo_data(self.receiver)
        if data.hook.url != self.receiver.url:
            raise CannotRun("The demo's webhook has been changed. Check with another DATA_DIR.")
        with _token_for(data.bot) as token:
            branch = push_demo_branch(f"{self.address}/{data.repository}.git", token)
        pull = self._post(
            data.bot, f"/repos/{data.repository}/pulls", title="Say hello", head=branch, base="main"
        )
        print(f"{data.bot} pushed {branch} with git, and opened pull request #{pull['number']}.")
        issues = f"/repos/{data.repository}/issues"
        issue = self._post(data.owner, issues, title="Does anyone hear this?", body="Reply if so.")
        started = time.monotonic()
        comment = self._post(
            data.bot, f"{issues}/{issue['number']}/comments", body="Loud and clear."
        )
        print(f"{data.bot} commented on {data.repository}#{issue['number']} through the API:")

        trip = Trip(data, comment, self.receiver)
        waiting = [trip.event, trip.notification, trip.email, trip.webhook]
        while waiting:
            with unit_of_work(data.repository.workspace):
                arrived = {step: news for step in waiting if (news := step())}
            for step, news in arrived.items():
                elapsed = (time.monotonic() - started) * 1000
                print(f"  {elapsed:5.0f} ms  {step.__name__:<12}  {news}", flush=True)
                waiting.remove(step)
            if waiting and time.monotonic() - started > ARRIVAL_TIMEOUT:
                missing = ", ".join(step.__name__ for step in waiting)
                raise CannotRun(
                    f"Not everything arrived within {ARRIVAL_TIMEOUT:g} s. Missing: {missing}."
                )
            while_waiting()
            time.sleep(0.01)

    def welcome(self) -> str:
        lines = ["", f"  Forge   {settings.SITE_URL}/"]
        lines += [
            f"  Admin   {settings.SITE_URL}/admin/",
            f"  API     {settings.SITE_URL}/api/v3/openapi.json",
        ]
        if self.data and self.data.owner.check_password(self.data.password):
            lines += [f"  Log in  {self.data.owner} / {self.data.password}"]
        return "\n".join([*lines, "", "Serving. Ctrl-C stops everything."])

    def _post(self, user: User, path: str, **body: str) -> Any:
        with _token_for(user) as token, requests.Session() as session:
            session.trust_env = False
            headers = {"Authorization": f"token {token}"}
            if settings.SITE_URL.startswith("https:"):
                headers["X-Forwarded-Proto"] = "https"  # Stand in for the TLS proxy.
            try:
                url = f"{self.address}/api/v3{path}"
                response = session.post(url, json=body, headers=headers, timeout=60)
                response.raise_for_status()
            except requests.RequestException as error:
                raise CannotRun(f"The demo's request failed: {error}") from None
            return response.json()


class Trip:
    """Each step returns what to say once it has seen its part arrive."""

    def __init__(self, data: DemoData, comment: dict[str, Any], receiver: Receiver) -> None:
        self.data = data
        self.comment = comment
        self.receiver = receiver
        self.events = OutboxEvent.objects.filter(payload__comment_id=comment["id"])

    def event(self) -> str | None:
        event = self.events.filter(state=State.PROCESSED).first()
        return f"{event.type} was processed by {', '.join(event.done)}" if event else None

    def notification(self) -> str | None:
        inbox = Notification.objects.filter(user=self.data.owner, url=self.comment["html_url"])
        thread = inbox.first()
        return f"in {self.data.owner}'s inbox: {thread.title}" if thread else None

    def email(self) -> str | None:
        jobs = OutboxJob.objects.filter(name=send_email.name, event_id__in=self.events.values("pk"))
        if not jobs.filter(state=State.PROCESSED).exists():
            return None
        if not settings.EMAIL_BACKEND.endswith("filebased.EmailBackend"):
            return f"to {self.data.owner.email}, accepted by the mail server"
        link = self.comment["html_url"].encode()
        for path in Path(settings.EMAIL_FILE_PATH).iterdir():
            if link in quopri.decodestring(path.read_bytes()):
                return f"to {self.data.owner.email}, kept in {path}"
        return None

    def webhook(self) -> str | None:
        if self.receiver.last_comment_id != self.comment["id"]:
            return None
        return f"issue_comment reached {self.receiver.url} and its signature verified"


@contextmanager
def _token_for(user: User) -> Iterator[str]:
    with unit_of_work(user):
        token = create_token(user=user, name=TOKEN_NAME)
    try:
        yield token
    finally:
        with unit_of_work(user):
            user.tokens.filter(name=TOKEN_NAME).delete()
