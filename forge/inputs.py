"""Text as people type it, made fit to store."""

import re

from django.core.exceptions import ValidationError

MAX_BODY = 65_536
UNSTORABLE = re.compile("[\0\ud800-\udfff]")


def line(field: str, typed: str, *, limit: int = 256, required: bool = True) -> str:
    """Return the text as one line, with single spaces."""
    return _checked(field, " ".join(typed.split()), limit, required)


def paragraphs(field: str, typed: str, *, required: bool = True) -> str:
    return _checked(field, typed.replace("\r\n", "\n").rstrip(), MAX_BODY, required)


def _checked(field: str, text: str, limit: int, required: bool) -> str:
    if required and not text:
        raise invalid(field, f"The {field.replace('_', ' ')} cannot be blank.", "missing_field")
    if len(text) > limit:
        raise invalid(field, f"The {field} is longer than {limit:,} characters.")
    if UNSTORABLE.search(text):
        raise invalid(field, f"The {field} holds a NUL character, or is not valid Unicode.")
    return text


def invalid(field: str, message: str, code: str = "invalid") -> ValidationError:
    return ValidationError({field: ValidationError(message, code)})
