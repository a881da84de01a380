from typing import Any
from uuid import UUID

from django.db.models.signals import post_delete
from django.dispatch import receiver

from forge.accounts.models import User
from forge.git import storage
from forge.git.names import NO_OBJECT, TAGS
from forge.repos.lookups import repository_anywhere
from forge.repos.models import Repository
from forge.repos.pushes import moving_refs
from outbox.errors import RetryLater
from outbox.jobs import job
from tenancy.transaction import current_workspaces
from tenancy.workspaces import DEFAULT_WORKSPACE


@job(name="forge.create_tag", worker_limit=4)
def create_tag(*, repository_id: int, actor_id: int, name: str, sha: str) -> None:
    """A release's tag is pushed like any other, once the release has committed."""
    repository, actor = repository_anywhere(repository_id), User.objects.filter(pk=actor_id).first()
    if repository is None or actor is None:
        return
    try:
        with moving_refs(actor=actor, repository=repository, wait=False) as git:
            if TAGS + name not in storage.read_refs(git):
                storage.move_ref(git, TAGS + name, sha, NO_OBJECT)
    except BlockingIOError:
        raise RetryLater(1) from None


@job(name="forge.remove_files", timeout=600)
def remove_files(*, folder: UUID) -> None:
    storage.destroy(Repository(folder=folder).git)


@receiver(post_delete, sender=Repository)
def remove_files_after_commit(instance: Repository, **details: Any) -> None:
    """A signal, because deleting an account cascades here, and takes its own workspace along."""
    workspace = instance.workspace_id if current_workspaces() else DEFAULT_WORKSPACE
    remove_files.using(workspace=workspace).enqueue(folder=instance.folder)
