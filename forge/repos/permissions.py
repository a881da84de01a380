"""Who may do what in a repository.

Anyone may read a public one, and open issues and comment there. The members of its account may
also read a private one, and write. The account's owners administer it.
"""

import re
from collections.abc import Collection

from django.db.models import QuerySet

from forge.accounts.models import Account
from forge.errors import NotFound
from forge.orgs.models import CHECK_ACCESS, Membership
from forge.orgs.permissions import Visitor, role_in
from forge.repos.models import Repository
from notifications.access import Reader

REPOSITORY_NAME = re.compile(r"[A-Za-z0-9_.][A-Za-z0-9_.-]{0,99}")


def require_reader(visitor: Visitor, repository: Repository) -> None:
    if repository.private and role_in(visitor, repository.workspace) is None:
        raise NotFound


def find_repository(visitor: Visitor, account: Account, name: str) -> Repository:
    """Return the repository if the visitor may read it. It needs no unit of work."""
    if not REPOSITORY_NAME.fullmatch(name):
        raise NotFound
    with CHECK_ACCESS():
        repository = account.repositories.filter(slug=name.lower()).first()
        if repository is None:
            raise NotFound
        require_reader(visitor, repository)
    return repository


def visible_repositories(visitor: Visitor, account: Account) -> QuerySet[Repository]:
    repositories = account.repositories.order_by("slug")
    return repositories if role_in(visitor, account) else repositories.filter(private=False)


def permitted_readers(readers: Collection[Reader]) -> list[Reader]:
    """Answer the notifications' question, for many users and repositories, in two queries."""
    with CHECK_ACCESS():
        repositories = Repository.objects.filter(pk__in={reader.scope for reader in readers})
        private = {
            (str(workspace), str(pk)): is_private
            for workspace, pk, is_private in repositories.values_list("workspace", "pk", "private")
        }
        memberships = Membership.objects.filter(
            workspace__in={
                workspace for (workspace, _), is_private in private.items() if is_private
            },
            user__in={reader.user_id for reader in readers},
        )
        members = {(str(org), user) for org, user in memberships.values_list("workspace", "user")}

    def may_read(user_id: int, workspace: str, scope: str) -> bool:
        if (workspace, scope) not in private:
            return False
        belongs = workspace == str(user_id) or (workspace, user_id) in members
        return belongs or not private[workspace, scope]

    return [reader for reader in readers if may_read(*reader)]
