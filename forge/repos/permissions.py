"""Who may do what in a repository.

Anyone may read a public one, and open issues and comment there. The members of its account may
also read a private one, and write. Only the account's owners change its settings.

Each `require_` also locks the repository until the commit, so that a transfer or a deletion can
leave no row or event behind in the old workspace.
"""

from collections.abc import Collection

from django.db import connection

from forge.accounts.models import User
from forge.errors import Forbidden, NotFound
from forge.orgs.models import CHECK_ACCESS, Membership
from forge.orgs.permissions import role_in
from forge.repos.models import Repository
from notifications.host import Reader

# Writers share this lock. The ORM can only ask for stronger ones.
HOLD = "SELECT private FROM repos_repository WHERE id = %s AND workspace_id = %s FOR KEY SHARE"


def hold(repository: Repository) -> bool:
    """Keep it in its workspace until the commit, and return whether it is private."""
    with connection.cursor() as cursor:
        cursor.execute(HOLD, [repository.pk, repository.workspace_id])
        if (found := cursor.fetchone()) is None:
            raise NotFound
    return bool(found[0])


def require_reader(actor: User, repository: Repository) -> None:
    if hold(repository) and role_in(actor, repository.workspace) is None:
        raise NotFound


def require_writer(actor: User, repository: Repository) -> None:
    require_reader(actor, repository)
    if role_in(actor, repository.workspace) is None:
        raise Forbidden(f"Only members of {repository.workspace} may do this.")


def require_author_or_writer(actor: User, author_id: int | None, repository: Repository) -> None:
    (require_reader if author_id == actor.pk else require_writer)(actor, repository)


def require_repository_owner(actor: User, repository: Repository) -> None:
    """Waits for every writer, and brings the instance up to date."""
    role = role_in(actor, repository.workspace)
    if role is None and repository.private:
        raise NotFound
    if role != Membership.Role.OWNER:
        raise Forbidden(f"Only owners of {repository.workspace} may do this.")
    here = Repository.objects.filter(workspace=repository.workspace_id).select_for_update()
    try:
        repository.refresh_from_db(from_queryset=here)
    except Repository.DoesNotExist:
        raise NotFound from None


def permitted_readers(readers: Collection[Reader]) -> list[Reader]:
    """Many users and repositories, in two queries. A reader with no scope must be a member."""
    with CHECK_ACCESS():
        repositories = Repository.objects.filter(pk__in={reader.scope or 0 for reader in readers})
        private = {(reader.workspace, ""): True for reader in readers if not reader.scope}
        for workspace, pk, is_private in repositories.values_list("workspace", "pk", "private"):
            private[str(workspace), str(pk)] = is_private
        in_private = [reader for reader in readers if private.get((reader.workspace, reader.scope))]
        memberships = Membership.objects.filter(
            workspace__in={reader.workspace for reader in in_private},
            user__in={reader.user_id for reader in in_private},
        )
        members = {(str(org), user) for org, user in memberships.values_list("workspace", "user")}

    def may_read(user_id: int, workspace: str, scope: str) -> bool:
        if (workspace, scope) not in private:
            return False
        belongs = workspace == str(user_id) or (workspace, user_id) in members
        return belongs or not private[workspace, scope]

    return [reader for reader in readers if may_read(*reader)]
