from typing_extensions import TypedDict

from forge.payloads.formats import api_url, timestamp
from forge.payloads.repos import RepositoryJson, repository_json
from notifications.models import Notification, Subscription

SUBJECT_TYPES = {"issues": "Issue", "pulls": "PullRequest", "releases": "Release", "hooks": "Hook"}


class SubjectJson(TypedDict):
    title: str
    type: str
    url: str


class ThreadJson(TypedDict):
    id: str
    unread: bool
    reason: str
    subject: SubjectJson
    repository: RepositoryJson | None  # None for an organization's hook.
    url: str
    subscription_url: str
    updated_at: str
    last_read_at: str | None


class SubscriptionJson(TypedDict):
    subscribed: bool
    ignored: bool
    reason: str | None
    url: str
    created_at: str


def thread_json(thread: Notification) -> ThreadJson:
    """`Host.refresh` has given the thread its current repository."""
    repository = thread.repository  # type: ignore[attr-defined]
    url = api_url(f"/notifications/threads/{thread.pk}")
    parent = f"/repos/{thread.place}" if repository else f"/orgs/{thread.place}"
    return {
        "id": str(thread.pk),
        "unread": thread.state == Notification.State.UNREAD,
        "reason": thread.reason,
        "subject": {
            "title": thread.title,
            "type": SUBJECT_TYPES[thread.thread.partition("/")[0]],
            "url": api_url(f"{parent}/{thread.thread}"),
        },
        "repository": repository_json(repository) if repository else None,
        "url": url,
        "subscription_url": f"{url}/subscription",
        "updated_at": timestamp(thread.updated_at),
        "last_read_at": timestamp(thread.read_at) if thread.read_at else None,
    }


def subscription_json(subscription: Subscription, path: str) -> SubscriptionJson:
    return {
        "subscribed": not subscription.muted,
        "ignored": subscription.muted,
        "reason": subscription.reason if subscription.thread else None,
        "url": api_url(path),
        "created_at": timestamp(subscription.changed_at),
    }
