"""A repository's life: create, edit, fork, transfer and delete."""

from contextlib import AbstractContextManager
from functools import partial

from django.db import transaction

from forge import inputs, rows
from forge.accounts.models import Account, User
from forge.git import storage
from forge.orgs.permissions import require_member
from forge.repos import events
from forge.repos.lookups import REPOSITORY_NAME, branch_tip, repository_anywhere
from forge.repos.models import Repository
from forge.repos.permissions import require_reader, require_repository_owner
from forge.repos.pushes import record_refs
from notifications import scopes as notification_scopes
from notifications.subscriptions import Topic, subscribe
from outbox import scopes as outbox_scopes
from outbox.events import Event, publish, publish_many
from tenancy.moving import move
from tenancy.transaction import unit_of_work
from webhooks import scopes as webhook_scopes


@transaction.atomic
def create_repository(
    *,
    actor: User,
    owner: Account,
    name: str,
    description: str = "",
    private: bool = True,
    parent: Repository | None = None,
) -> Repository:
    require_member(actor, owner)
    name, description = _checked_name(name), _checked_description(description)
    with _claiming(owner, name):
        repository = Repository.objects.create(
            workspace=owner, name=name, description=description, private=private, parent=parent
        )
    subscribe(actor, Topic(owner, repository))
    event = events.RepositoryCreated(repository_id=repository.pk)
    publish(event, actor=actor, scope=repository, workspace=owner)
    return repository


@transaction.atomic
def edit_repository(
    *,
    actor: User,
    repository: Repository,
    name: str | None = None,
    description: str | None = None,
    private: bool | None = None,
    default_branch: str = "",
) -> None:
    require_repository_owner(actor, repository)
    default_branch = inputs.line("default_branch", default_branch, required=False)
    if default_branch not in ("", repository.default_branch) and not branch_tip(
        repository, default_branch
    ):
        raise inputs.invalid("default_branch", f"There is no branch called {default_branch}.")
    if repository.forked_from_private and repository.private and private is False:
        parent = repository_anywhere(repository.parent_id or 0)
        if parent is None or parent.private:
            raise inputs.invalid("private", "A fork of a private repository stays private.")
    with _claiming(repository.workspace, name or ""):
        old = rows.change(
            repository,
            name=None if name is None else _checked_name(name),
            description=None if description is None else _checked_description(description),
            private=private,
            default_branch=default_branch or None,
        )
    if "default_branch" in old:
        transaction.on_commit(partial(storage.set_default_branch, repository.git, default_branch))
    pk, happened = repository.pk, list[Event]()
    if "name" in old:
        happened.append(events.RepositoryRenamed(repository_id=pk, old_name=old["name"]))
    texts: dict[str, str] = {key: old[key] for key in old.keys() - {"name", "private"}}
    if texts:
        happened.append(events.RepositoryEdited(repository_id=pk, old=texts))
    if "private" in old:
        kind = events.RepositoryPrivatized if private else events.RepositoryPublicized
        happened.append(kind(repository_id=pk))
    publish_many(happened, actor=actor, scope=repository, workspace=repository.workspace_id)


def fork_repository(
    *, actor: User, repository: Repository, owner: Account, name: str = ""
) -> Repository:
    """Call it outside any unit of work: it opens one over both workspaces."""
    with unit_of_work(repository.workspace, owner):
        require_reader(actor, repository)
        fork = create_repository(
            actor=actor,
            owner=owner,
            name=name or repository.name,
            description=repository.description,
            private=repository.private,
            parent=repository,
        )
        storage.create(fork.git, copy_of=repository.git)
        record_refs(fork, storage.read_refs(fork.git))
        rows.change(
            fork, default_branch=repository.default_branch, forked_from_private=fork.private
        )
        event = events.RepositoryForked(repository_id=repository.pk, fork_id=fork.pk)
        publish(event, actor=actor, scope=repository, workspace=repository.workspace)
    return fork


def transfer_repository(
    *, actor: User, repository: Repository, owner: Account, name: str = ""
) -> None:
    """Call it outside any unit of work: it opens one over both workspaces."""
    old_owner = repository.workspace
    with unit_of_work(old_owner, owner):
        require_repository_owner(actor, repository)
        require_member(actor, owner)
        if owner.pk == old_owner.pk:
            raise inputs.invalid("new_owner", f"{owner} already owns it.")
        old_name, name = repository.name, _checked_name(name or repository.name)
        with _claiming(owner, name):
            rows.change(repository, workspace=owner, name=name)
        for library in (outbox_scopes, notification_scopes, webhook_scopes):
            library.move_scope(repository, old_owner, owner)
        move(repository, owner)

        pk = repository.pk
        happened: list[Event] = [
            events.RepositoryTransferred(repository_id=pk, old_owner_id=old_owner.pk)
        ]
        if name != old_name:
            happened.append(events.RepositoryRenamed(repository_id=pk, old_name=old_name))
        publish_many(happened, actor=actor, scope=repository, workspace=owner)


@transaction.atomic
def delete_repository(*, actor: User, repository: Repository) -> None:
    require_repository_owner(actor, repository)
    event = events.RepositoryDeleted(
        repository_id=repository.pk,
        name=repository.name,
        description=repository.description,
        private=repository.private,
        created_at=repository.created_at,
    )
    for library in (notification_scopes, webhook_scopes):
        library.delete_scope(repository, repository.workspace_id)
    repository.delete()
    publish(event, actor=actor)


def _claiming(owner: Account, name: str) -> AbstractContextManager[None]:
    return rows.unique("name", f"{owner} already has a repository called {name.strip()}.")


def _checked_description(typed: str) -> str:
    return inputs.line("description", typed, limit=350, required=False)


def _checked_name(typed: str) -> str:
    name = typed.strip()
    if not REPOSITORY_NAME.fullmatch(name) or not name.strip(".") or name.lower().endswith(".git"):
        raise inputs.invalid(
            "name",
            "A name is 1 to 100 letters (a-z), digits, dots, hyphens and underscores. "
            "It cannot start with a hyphen or end in .git.",
        )
    return name
