from datetime import datetime

from outbox.events import Event


class RepositoryEvent(Event):
    repository_id: int


class RepositoryCreated(RepositoryEvent, type="repository.created"):
    """A repository was created, perhaps as a fork."""


class RepositoryEdited(RepositoryEvent, type="repository.edited"):
    """Its description or its default branch changed. `old` has the former values."""

    old: dict[str, str]


class RepositoryRenamed(RepositoryEvent, type="repository.renamed"):
    """It was given another name."""

    old_name: str


class RepositoryPrivatized(RepositoryEvent, type="repository.privatized"):
    """It was made private."""


class RepositoryPublicized(RepositoryEvent, type="repository.publicized"):
    """It was made public."""


class RepositoryTransferred(RepositoryEvent, type="repository.transferred"):
    """It moved to another account. Published in the workspace that received it."""

    old_owner_id: int


class RepositoryDeleted(RepositoryEvent, type="repository.deleted"):
    """It was deleted. Only its organization's hooks are left to hear."""

    name: str
    description: str
    private: bool
    created_at: datetime


class RepositoryForked(RepositoryEvent, type="repository.forked"):
    """Someone forked it. Published in the workspace of the original."""

    fork_id: int


class RepositoryStarred(RepositoryEvent, type="repository.starred"):
    """Someone starred it."""


class RepositoryUnstarred(RepositoryEvent, type="repository.unstarred"):
    """Someone took their star back."""


class RepositoryWatched(RepositoryEvent, type="repository.watched"):
    """Someone began to watch it."""


class RepositoryUnwatched(RepositoryEvent, type="repository.unwatched"):
    """Someone stopped watching it."""


class ReleaseEvent(Event):
    release_id: int


class ReleaseCreated(ReleaseEvent, type="release.created"):
    """A release, or a draft of one, was created."""


class ReleasePublished(ReleaseEvent, type="release.published"):
    """A release was published, at its creation or from a draft."""

    mentioned_ids: tuple[int, ...] = ()


class ReleaseEdited(ReleaseEvent, type="release.edited"):
    """A release changed. `old` has its former name and body, if those did."""

    old: dict[str, str]


class ReleaseDeleted(ReleaseEvent, type="release.deleted"):
    """A release was deleted."""

    author_id: int | None
    tag_name: str
    name: str
    draft: bool
    prerelease: bool
    created_at: datetime
    published_at: datetime | None


class Pushed(RepositoryEvent, type="push"):
    """One ref moved. A missing side is forty zeros. `commit_ids` has the newest 2,048 at most."""

    ref: str
    before: str
    after: str
    forced: bool
    commit_ids: tuple[str, ...]
