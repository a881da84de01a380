from django.db import IntegrityError, transaction

from forge import inputs
from forge.accounts.models import Account, User
from forge.orgs.permissions import require_member
from forge.repos.events import RepositoryCreated
from forge.repos.models import Repository
from forge.repos.permissions import REPOSITORY_NAME
from outbox.events import publish


@transaction.atomic
def create_repository(
    *, actor: User, owner: Account, name: str, description: str = "", private: bool = True
) -> Repository:
    require_member(actor, owner)
    name = _checked_name(name)
    description = inputs.line("description", description, limit=350, required=False)
    try:
        repository = Repository.objects.create(
            workspace=owner, name=name, description=description, private=private
        )
    except IntegrityError:
        message = f"{owner} already has a repository called {name}."
        raise inputs.invalid("name", message, "already_exists") from None
    publish(RepositoryCreated(repository_id=repository.pk), actor=actor, scope=repository)
    return repository


def _checked_name(typed: str) -> str:
    name = typed.strip()
    if not REPOSITORY_NAME.fullmatch(name) or not name.strip(".") or name.lower().endswith(".git"):
        raise inputs.invalid(
            "name",
            "A name is 1 to 100 letters (a-z), digits, dots, hyphens and underscores. "
            "It cannot start with a hyphen or end in .git.",
        )
    return name
