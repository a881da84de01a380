"""The forge's answers to the questions that `webhooks` asks."""

import hmac
from collections.abc import Collection, Sequence
from typing import Any, cast

from django.http import HttpRequest

from forge.accounts.models import Account
from forge.consumers.webhook_bodies import surroundings
from forge.consumers.webhook_fanout import TRANSLATIONS
from forge.orgs.models import Membership
from forge.payloads.hooks import hook_json
from forge.repos import permissions
from forge.repos.hooks import hook_place
from forge.repos.models import Repository
from forge.request import ForgeRequest, locate
from webhooks.host import Host, Place
from webhooks.models import Delivery, Endpoint


class ForgeHost(Host):
    def place_for(self, request: HttpRequest, **url_arguments: Any) -> Place:
        located = cast(ForgeRequest, request)
        locate(located, url_arguments["owner"], url_arguments.get("repo"))
        return hook_place(request.user, located.account, getattr(located, "repository", None))

    def event_names(self) -> Sequence[str]:
        return sorted(
            {each.name for translations in TRANSLATIONS.values() for each in translations}
        )

    def hold(self, place: Place) -> None:
        if isinstance(place.scope, Repository):
            permissions.hold(place.scope)

    def have_lost_access(self, endpoints: Collection[Endpoint]) -> list[Endpoint]:
        in_organizations = [each for each in endpoints if each.creator_id != each.workspace]
        members = Membership.objects.filter(
            workspace__in={each.workspace for each in in_organizations},
            user__in={each.creator_id or 0 for each in in_organizations},
            user__is_active=True,
        )
        pairs = {(str(org), str(user)) for org, user in members.values_list("workspace", "user")}
        return [each for each in in_organizations if (each.workspace, each.creator_id) not in pairs]

    def extra_headers(self, delivery: Delivery, body: bytes, secret: str) -> dict[str, str]:
        """GitHub's scheme has one signature, whose key is the whole secret as text."""
        return {
            "X-GitHub-Event": delivery.message.name,
            "X-GitHub-Delivery": str(delivery.guid),
            "X-GitHub-Hook-ID": str(delivery.endpoint_id),
            "X-Hub-Signature-256": f"sha256={hmac.digest(secret.encode(), body, 'sha256').hex()}",
        }

    def ping_body(self, endpoint: Endpoint, actor: Any) -> object:
        owner = Account.objects.get(pk=endpoint.workspace)
        repository = Repository.objects.get(pk=endpoint.scope) if endpoint.scope else None
        sender = Account.objects.filter(pk=getattr(actor, "pk", actor)).first()
        return {
            "zen": "Together or not at all.",
            "hook_id": endpoint.pk,
            "hook": hook_json(endpoint, owner, repository),
            **surroundings(owner, repository, sender),
        }
