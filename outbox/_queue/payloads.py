"""Checks that a payload will be stored, and read back, exactly as it was given."""

import re
from datetime import UTC, datetime
from typing import Any, Generic, Literal, TypeVar

from pydantic import ConfigDict, TypeAdapter, ValidationError
from pydantic_core import PydanticSerializationError

from outbox.errors import PayloadError

T = TypeVar("T")

MAX_PAYLOAD_BYTES = 512 * 1024

# Errors are logged, so they name fields and leave values out.
STRICT = ConfigDict(strict=True, extra="forbid", allow_inf_nan=False, hide_input_in_errors=True)

# What a later release may have added: an argument, or one more value for a choice.
UNKNOWN_HERE = {"extra_forbidden", "literal_error", "enum", "union_tag_invalid"}
CHANGED_BY_JSONB = re.compile(r'\{"|[:,\[]-?[\d.]+e|[:,\[]-0\.0')


class UnknownPayloadError(PayloadError):
    """Code of another release may be able to read it."""


class Codec(Generic[T]):
    def __init__(
        self, label: str, adapter: TypeAdapter[T], unknown_fields: Literal["ignore", "forbid"]
    ) -> None:
        self.label = label
        self.adapter = adapter
        self.unknown_fields = unknown_fields

    def check(self, value: object) -> T:
        try:
            return self.adapter.validate_python(value)
        except ValidationError as error:
            raise PayloadError(f"{self.label}: {_faults(error)}") from None

    def encode(self, value: T) -> str:
        try:
            encoded = self.adapter.dump_json(value, by_alias=True, round_trip=True, warnings=False)
        except PydanticSerializationError as error:
            raise PayloadError(f"{self.label} cannot be stored as JSON: {error}") from None
        if len(encoded) > MAX_PAYLOAD_BYTES:
            raise PayloadError(
                f"{self.label} takes {len(encoded):,} bytes; the limit is {MAX_PAYLOAD_BYTES:,}. "
                "Store the data in a row and pass its id."
            )
        text = encoded.decode()
        if r"\u0000" in text and r"\u0000" in text.replace("\\\\", ""):
            raise PayloadError(
                f"{self.label} holds a NUL character, which PostgreSQL cannot store."
            )
        if (decoded := self.decode(text)) != value and not self._same_moments(decoded, value):
            raise PayloadError(
                f"{self.label} would not read back as it was written. "
                "Give each field a precise type that JSON can carry."
            )
        return text

    def _same_moments(self, first: T, second: T) -> bool:
        """Python holds a time in the repeated hour unequal to any time in another zone."""
        dumps = (self.adapter.dump_python(each, warnings=False) for each in (first, second))
        ours, theirs = map(_in_utc, dumps)
        return bool(ours == theirs)

    def decode(self, text: str) -> T:
        try:
            return self.adapter.validator.validate_json(text, extra=self.unknown_fields)  # type: ignore[no-any-return]
        except ValidationError as error:
            is_newer = all(fault["type"] in UNKNOWN_HERE for fault in error.errors())
            kind = UnknownPayloadError if is_newer else PayloadError
            raise kind(f"{self.label}: {_faults(error)}") from None


def stored(payload: str) -> dict[str, Any]:
    """Return a row's fields for a payload. jsonb sorts keys and rewrites exponents."""
    return {"payload": payload, "is_exact": CHANGED_BY_JSONB.search(payload, 1) is not None}


def _in_utc(value: Any) -> Any:
    if isinstance(value, datetime) and value.tzinfo:
        return value.astimezone(UTC)
    if isinstance(value, dict):
        return {_in_utc(key): _in_utc(each) for key, each in value.items()}
    if isinstance(value, list | tuple | set | frozenset):
        return type(value), [_in_utc(each) for each in value]
    return value


def _faults(error: ValidationError) -> str:
    faults = error.errors(include_input=False, include_url=False)
    return "; ".join(f"{'.'.join(map(str, fault['loc']))}: {fault['msg']}" for fault in faults[:5])
