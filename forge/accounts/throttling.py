"""Rations guesses and mails by their target, which holds across hosts and behind any proxy."""

from datetime import timedelta
from typing import Any

from django.contrib.auth.backends import ModelBackend
from django.core.exceptions import ValidationError
from django.db.models.functions import Now
from django.http import HttpRequest
from django.utils.crypto import salted_hmac

from forge.accounts.models import Try

WINDOW = timedelta(minutes=15)
LOGIN_TRIES = 10


def may_try(what: str, limit: int) -> bool:
    """Count this go first, so that many at once cannot all slip under the limit."""
    this_try = Try.objects.create(digest=_digest(what))
    if Try.objects.filter(digest=this_try.digest, created_at__gt=Now() - WINDOW).count() <= limit:
        return True
    this_try.delete()
    return False


def forget_logins(login: str) -> None:
    Try.objects.filter(digest=_digest(f"login {login.strip()}")).delete()


def _digest(what: str) -> str:
    """People type passwords into the name field."""
    return salted_hmac(__name__, what.lower(), algorithm="sha256").hexdigest()


class ThrottledBackend(ModelBackend):
    """Login forms, the admin's included, show the ValidationError that this raises."""

    def authenticate(
        self,
        request: HttpRequest | None,
        username: str | None = None,
        password: str | None = None,
        **more: Any,
    ) -> Any:
        name = (username or "").strip()
        if not may_try(f"login {name}", LOGIN_TRIES):
            raise ValidationError(
                "Too many failed attempts. Wait 15 minutes, or reset your password."
            )
        if user := super().authenticate(request, name, password):
            forget_logins(name)
        return user
