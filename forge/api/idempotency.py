"""`Idempotency-Key`: a client that got no clear answer can safely send the request again."""

import hashlib
import json
from collections.abc import Callable
from datetime import timedelta
from functools import wraps
from typing import Any

from django.conf import settings
from django.db.models.functions import Now
from django.http import HttpRequest, HttpResponse
from django.utils.crypto import salted_hmac

from forge.api.models import OWN_KEYS, IdempotencyKey
from forge.api.responses import refuse, respond

LIFETIME = timedelta(hours=24)
MAX_KEY_LENGTH = 255
SECRET_FIELDS = {"secret", "token"}

View = Callable[..., HttpResponse]


def idempotent(view: View) -> View:
    """Runs in the request's transaction, so the key is saved exactly if the change is."""

    @wraps(view)
    def run_once(request: HttpRequest, *args: Any, **kwargs: Any) -> HttpResponse:
        key = request.headers.get("Idempotency-Key")
        if key is None or request.method != "POST" or not request.user.is_authenticated:
            return view(request, *args, **kwargs)
        if not 0 < len(key.strip()) <= MAX_KEY_LENGTH:
            return refuse(400, f"An Idempotency-Key is 1 to {MAX_KEY_LENGTH} characters.")

        digests = _request_digests(request)
        saved = _reserve(request.user.pk, key.strip(), digests[0])
        if saved.request_digest not in digests:
            return refuse(422, "This Idempotency-Key was already used for a different request.")
        if saved.status is not None:
            replay = respond(json.loads(saved.answer), saved.status)
            replay["Idempotent-Replayed"] = "true"
            return replay

        response = view(request, *args, **kwargs)
        if response.status_code < 400:  # Otherwise the key is rolled back with everything else.
            answer = json.loads(response.content or "null", object_hook=_without_secrets)
            saved.status, saved.answer = response.status_code, json.dumps(answer)
            with OWN_KEYS(request.user.pk):
                saved.save(update_fields=["status", "answer"])
        return response

    return run_once


def _reserve(user_id: Any, key: str, request_digest: str) -> IdempotencyKey:
    """The insert waits for a concurrent request with the same key to commit or roll back."""
    identity = {"workspace_id": user_id, "key_digest": hashlib.sha256(key.encode()).hexdigest()}
    with OWN_KEYS(user_id):
        IdempotencyKey.objects.filter(**identity, created_at__lt=Now() - LIFETIME).delete()
        new = IdempotencyKey(**identity, request_digest=request_digest)
        IdempotencyKey.objects.bulk_create([new], ignore_conflicts=True)
        return IdempotencyKey.objects.get(**identity)


def _request_digests(request: HttpRequest) -> list[str]:
    """Keyed, because a body may hold a secret that could be guessed from a plain hash."""
    content = f"{request.get_full_path().lower()}\n".encode() + request.body
    keys = [settings.SECRET_KEY, *settings.SECRET_KEY_FALLBACKS]
    return [salted_hmac(__name__, content, key, algorithm="sha256").hexdigest() for key in keys]


def _without_secrets(fields: dict[str, Any]) -> dict[str, Any]:
    return {name: value for name, value in fields.items() if name not in SECRET_FIELDS}
