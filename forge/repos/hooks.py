"""Webhook endpoints as the forge sees them: an organization's, or one repository's."""

from collections.abc import Sequence

from django.db.models import QuerySet

from forge.accounts.models import Account, User
from forge.errors import NotFound
from forge.orgs.permissions import Visitor, require_organization, require_owner
from forge.repos.models import Repository
from tenancy.transaction import unit_of_work
from webhooks.destinations import check_url
from webhooks.endpoints import create_endpoint
from webhooks.models import Endpoint


def hooks_of(actor: Visitor, owner: Account, repository: Repository | None) -> QuerySet[Endpoint]:
    """Return the hooks, if the actor may manage them."""
    if repository is None:
        require_organization(owner)
    require_owner(actor, owner)
    scope = str(repository.pk) if repository else ""
    return Endpoint.objects.filter(workspace=str(owner.pk), scope=scope).order_by("pk")


def find_hook(actor: Visitor, owner: Account, repository: Repository | None, pk: int) -> Endpoint:
    if hook := hooks_of(actor, owner, repository).filter(pk=pk).first():
        return hook
    raise NotFound


def create_hook(
    *,
    actor: User,
    owner: Account,
    repository: Repository | None,
    url: str,
    events: Sequence[str],
    secret: str = "",
    active: bool = True,
) -> tuple[Endpoint, str]:
    """Return the hook and its secret. Call it outside any unit of work, since it asks DNS."""
    with unit_of_work(owner):
        hooks_of(actor, owner, repository)
    destination = check_url(url)
    with unit_of_work(owner):
        return create_endpoint(
            workspace=owner,
            scope=repository,
            destination=destination,
            events=[event.lower() for event in events],
            secret=secret,
            active=active,
        )


def delete_hook(*, actor: User, owner: Account, repository: Repository | None, pk: int) -> None:
    find_hook(actor, owner, repository, pk).delete()
