"""How a service refuses. Bad input is Django's ValidationError, keyed by field."""

from django.core.exceptions import PermissionDenied
from django.http import Http404


class NotFound(Http404):
    """It does not exist, or the caller may not know that it does."""


class Forbidden(PermissionDenied):
    """The caller can see it, but may not do this to it."""
