"""The Standard Webhooks signature scheme."""

import hmac
import secrets
from base64 import b64decode, b64encode
from collections.abc import Sequence
from time import time

PREFIX = "whsec_"


def new_secret() -> str:
    return PREFIX + b64encode(secrets.token_bytes(32)).decode()


def key_of(secret: str) -> bytes:
    """A `whsec_` secret is its key in base64. Any other text is the key itself."""
    if secret.startswith(PREFIX):
        return b64decode(secret.removeprefix(PREFIX), validate=True)
    return secret.encode()


def standard_form(secret: str) -> str:
    """Return the secret as Standard Webhooks libraries expect it."""
    return PREFIX + b64encode(key_of(secret)).decode()


def signature_headers(delivery_id: str, body: bytes, secrets: Sequence[str]) -> dict[str, str]:
    """Sign afresh for each attempt: receivers refuse a timestamp more than five minutes old."""
    timestamp = str(int(time()))
    content = f"{delivery_id}.{timestamp}.".encode() + body
    digests = (hmac.digest(key_of(secret), content, "sha256") for secret in secrets)
    return {
        "webhook-id": delivery_id,
        "webhook-timestamp": timestamp,
        "webhook-signature": " ".join(f"v1,{b64encode(digest).decode()}" for digest in digests),
    }
