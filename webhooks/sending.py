"""One attempt: sign it, post it, and keep secrets out of what comes back."""

from typing import NamedTuple

from webhooks import transport
from webhooks.destinations import Destination
from webhooks.host import host
from webhooks.masking import SHORTEST, Masker
from webhooks.models import Delivery
from webhooks.sealing import unseal
from webhooks.signing import PREFIX, signature_headers, standard_form


class Sent(NamedTuple):
    delivery: Delivery
    headers: dict[str, str]
    reply: transport.Reply


def send(delivery: Delivery) -> Sent:
    """Raises Unsealable, before anything is sent, if the endpoint's secrets cannot be read."""
    endpoint, body = delivery.endpoint, bytes(delivery.message.body)
    url, secrets = unseal(endpoint.sealed_url), [unseal(endpoint.sealed_secret)]
    if endpoint.in_rotation:
        secrets.append(unseal(endpoint.sealed_old_secret))
    headers = {
        "Content-Type": "application/json",
        "User-Agent": "forge-outbox",
        **host().extra_headers(delivery, body, secrets[0]),
        **signature_headers(str(delivery.guid), body, secrets),
    }
    destination = Destination(url)
    login = {"Authorization": f"Basic {destination.login}"} if destination.login else {}
    credentials = destination.credentials if url != endpoint.url else []
    masker = Masker([*secrets, *_encoded_keys(secrets), *credentials])
    return Sent(delivery, headers, transport.post(url, headers | login, body, masker))


def _encoded_keys(secrets: list[str]) -> list[str]:
    """A receiver was given the standard form of its secret, and may quote it without the prefix."""
    keys = (standard_form(secret).removeprefix(PREFIX) for secret in secrets)
    return [key for key in keys if len(key) >= SHORTEST]
