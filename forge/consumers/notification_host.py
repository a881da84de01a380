"""The forge's answers to the questions that `notifications` asks."""

from collections.abc import Collection, Sequence
from typing import Any
from urllib.parse import urlsplit

from django.conf import settings
from django.db.models import QuerySet

from forge.consumers.notifier import page_of
from forge.issues.models import Comment, Issue
from forge.orgs.models import CHECK_ACCESS
from forge.payloads.formats import site_url
from forge.pulls.models import Review, ReviewComment
from forge.repos.models import Release, Repository
from forge.repos.permissions import permitted_readers
from notifications.host import Host, Reader
from notifications.models import Message, Notification

ITEMS: dict[str, QuerySet[Any]] = {
    "issue": Issue.objects.all(),
    "comment": Comment.objects.all(),
    "review": Review.objects.all(),
    "reviewcomment": ReviewComment.objects.all(),
    "release": Release.objects.filter(draft=False),
}


class ForgeHost(Host):
    def site_url(self) -> str:
        return settings.SITE_URL

    def permitted(self, readers: Collection[Reader]) -> list[Reader]:
        return permitted_readers(readers)

    def existing(self, messages: Collection[Message]) -> list[Message]:
        items, there = [message.item.partition(" ") for message in messages], {""}
        for kind, rows in ITEMS.items():
            wanted = rows.filter(pk__in=[pk for its_kind, _, pk in items if its_kind == kind])
            there |= {f"{kind} {pk}" for pk in wanted.values_list("pk", flat=True)}
        return [message for message in messages if message.item in there]

    def refresh(self, threads: Sequence[Notification]) -> None:
        """Repositories get renamed and transferred."""
        with CHECK_ACCESS():
            ids = {int(thread.scope) for thread in threads if thread.scope}
            repositories = Repository.objects.select_related("workspace").in_bulk(ids)
        for thread in threads:
            repository = repositories.get(int(thread.scope or 0))
            thread.repository = repository  # type: ignore[attr-defined]
            thread.place, anchor = str(repository or thread.place), urlsplit(thread.url).fragment
            thread.url = site_url(page_of(thread.place, thread.thread)) + (anchor and f"#{anchor}")
