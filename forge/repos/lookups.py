"""Find repositories and releases, leaving out what the visitor may not see."""

import re
from collections.abc import Iterator
from contextlib import contextmanager

from django.db.models import Q, QuerySet

from forge.accounts.models import Account
from forge.errors import NotFound
from forge.orgs.models import CHECK_ACCESS, Membership
from forge.orgs.permissions import Visitor
from forge.repos.models import Release, Repository

REPOSITORY_NAME = re.compile(r"[A-Za-z0-9_.][A-Za-z0-9_.-]{0,99}")


def repositories_of(account: Account, *, is_member: bool) -> QuerySet[Repository]:
    repositories = account.repositories.order_by("slug")
    return repositories if is_member else repositories.filter(private=False)


def find_repository(account: Account, name: str, *, is_member: bool) -> Repository:
    visible = repositories_of(account, is_member=is_member)
    if REPOSITORY_NAME.fullmatch(name) and (found := visible.filter(slug=name.lower()).first()):
        return found
    raise NotFound


def belonging_to(visitor: Visitor) -> Q:
    organizations = Membership.objects.filter(user=visitor.pk or 0).values("workspace")
    return Q(workspace=visitor.pk or 0) | Q(workspace__in=organizations)


@contextmanager
def repositories_everywhere(visitor: Visitor) -> Iterator[QuerySet[Repository]]:
    """For forks, stars and a user's home page, which span workspaces. Evaluate it in the block."""
    with CHECK_ACCESS():
        visible = Repository.objects.filter(Q(private=False) | belonging_to(visitor))
        yield visible.select_related("workspace").order_by("-pk")


def parent_of(visitor: Visitor, repository: Repository) -> Repository | None:
    if repository.parent_id is None:
        return None
    with repositories_everywhere(visitor) as visible:
        return visible.filter(pk=repository.parent_id).first()


def releases_in(repository: Repository, *, is_member: bool) -> QuerySet[Release]:
    releases = repository.releases.select_related("author").order_by("-published_at", "-pk")
    return releases if is_member else releases.filter(draft=False)
