"""Webhook endpoints as the forge sees them: an organization's, or one repository's."""

from forge.accounts.models import Account
from forge.orgs.models import CHECK_ACCESS
from forge.orgs.permissions import Visitor, require_organization, require_owner
from forge.repos.models import Repository
from webhooks.host import Place


def hook_place(visitor: Visitor, owner: Account, repository: Repository | None) -> Place:
    """Return where the hooks are, if the visitor may manage them. It needs no unit of work."""
    if repository is None:
        require_organization(owner)
    with CHECK_ACCESS():
        require_owner(visitor, owner)
    return Place(owner, repository)
