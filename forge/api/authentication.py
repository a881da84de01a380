"""The API knows callers by token only. It ignores cookies, so it needs no CSRF check."""

from django.contrib.auth.models import AnonymousUser
from django.http import HttpRequest
from ninja.security import HttpBearer

from forge.accounts.models import User
from forge.accounts.services import user_for_token


def authenticate(request: HttpRequest) -> User | AnonymousUser | None:
    """Return the caller, or None if the credentials are bad."""
    match request.headers.get("Authorization", "").split():
        case []:
            return AnonymousUser()
        case [scheme, token] if scheme.lower() in ("token", "bearer"):
            return user_for_token(token)
    return None


class SignedIn(HttpBearer):
    """The resolver has already authenticated the request. This requires that it found a user."""

    def __call__(self, request: HttpRequest) -> object:
        return self.authenticate(request, "")

    def authenticate(self, request: HttpRequest, token: str) -> object:
        return request.user if request.user.is_authenticated else None
