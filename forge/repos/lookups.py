"""Find repositories, releases and commits, leaving out what the visitor may not see."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass

from django.db.models import Q, QuerySet

from forge.accounts.models import Account
from forge.errors import NotFound
from forge.git import history
from forge.git.names import BRANCHES, TAGS
from forge.git.program import Git
from forge.orgs.models import CHECK_ACCESS, Membership
from forge.orgs.permissions import Visitor
from forge.repos.models import Ref, Release, Repository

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


def repository_anywhere(pk: int) -> Repository | None:
    """For work that has already been allowed, and must follow the repository through a transfer."""
    with CHECK_ACCESS():
        return Repository.objects.select_related("workspace").filter(pk=pk).first()


def refs_in(repository: Repository, prefix: str) -> QuerySet[Ref]:
    return repository.refs.filter(name__startswith=prefix).order_by("name")


def branch_tip(repository: Repository, name: str) -> str | None:
    return repository.refs.filter(name=BRANCHES + name).values_list("sha", flat=True).first()


def split_location(repository: Repository, location: str) -> tuple[str, str, str]:
    """Return the ref, its commit and the path in "feature/x/docs/a.md". Both may hold slashes."""
    parts = location.strip("/").split("/")
    names = ["/".join(parts[: n + 1]) for n in range(min(len(parts), 20))]
    wanted = [prefix + name for name in names for prefix in (BRANCHES, TAGS)]
    known = dict(repository.refs.filter(name__in=wanted).values_list("name", "sha"))
    for name in reversed(names):
        sha = known.get(BRANCHES + name) or history.commit_id(
            repository.git, known.get(TAGS + name, name.lower())
        )
        if sha:
            return name, sha, "/".join(parts)[len(name) + 1 :]
    raise NotFound


def find_commit(repository: Repository, name: str) -> str:
    """Take a branch, a tag or an id. What the user typed never becomes one of git's arguments."""
    _, sha, rest = split_location(repository, name)
    if rest:
        raise NotFound
    return sha


@dataclass
class History:
    """The commits behind one, to count and slice as a queryset can be."""

    git: Git
    tip: str

    def __len__(self) -> int:
        return int(self.git.run("rev-list", "--count", self.tip, "--"))

    def __getitem__(self, part: slice) -> list[history.Commit]:
        return history.log(self.git, self.tip, skip=part.start, count=part.stop - part.start)
