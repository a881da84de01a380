"""How a service refuses. Bad input is Django's ValidationError, keyed by field."""

from django.core.exceptions import PermissionDenied
from django.http import Http404


class NotFound(Http404):
    """It does not exist, or the caller may not know that it does."""


class Forbidden(PermissionDenied):
    """The caller can see it, but may not do this to it."""


class Conflict(Exception):
    """It is allowed, but not as things stand."""

    def __init__(self, status: int, message: str) -> None:
        super().__init__(message)
        self.status = status
