"""Star, watch or ignore a repository, and subscribe to or mute one of its threads."""

from typing import Any, Literal

from django.db import transaction

from forge.accounts.models import User
from forge.repos import events
from forge.repos.models import Repository, Star
from forge.repos.permissions import require_reader
from notifications.subscriptions import Topic, stop_watching, subscribe, subscription_of
from outbox.events import publish

Watch = Literal["watching", "participating", "ignoring"]


def topic_of(repository: Repository, thread: str = "") -> Topic:
    return Topic(repository.workspace_id, repository, thread)


@transaction.atomic
def set_star(*, actor: User, repository: Repository, starred: bool) -> None:
    require_reader(actor, repository)
    star: dict[str, Any] = {
        "workspace_id": repository.workspace_id,
        "repository": repository,
        "user": actor,
    }
    if starred and Star.objects.get_or_create(**star)[1]:
        publish(
            events.RepositoryStarred(repository_id=repository.pk), actor=actor, scope=repository
        )
    elif not starred and Star.objects.filter(**star).delete()[0]:
        publish(
            events.RepositoryUnstarred(repository_id=repository.pk), actor=actor, scope=repository
        )


def watch_of(user: User, repository: Repository) -> Watch:
    subscription = subscription_of(user, topic_of(repository))
    if subscription is None:
        return "participating"
    return "ignoring" if subscription.muted else "watching"


@transaction.atomic
def set_watch(*, actor: User, repository: Repository, watch: Watch) -> None:
    require_reader(actor, repository)
    # One of this user's changes at a time, or a double click would announce two.
    User.objects.select_for_update(no_key=True, of=["self"]).get(pk=actor.pk)
    before = watch_of(actor, repository)
    if watch == "participating":
        stop_watching(actor, topic_of(repository))
    else:
        subscribe(actor, topic_of(repository), muted=watch == "ignoring")
    if (before == "watching") != (watch == "watching"):
        kind = events.RepositoryWatched if watch == "watching" else events.RepositoryUnwatched
        publish(kind(repository_id=repository.pk), actor=actor, scope=repository)


@transaction.atomic
def set_subscription(*, actor: User, repository: Repository, thread: str, muted: bool) -> None:
    require_reader(actor, repository)
    subscribe(actor, topic_of(repository, thread), muted=muted)
