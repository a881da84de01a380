"""Checks that a payload will be stored, and read back, exactly as it was given."""

from typing import Generic, Literal, TypeVar

from pydantic import ConfigDict, TypeAdapter, ValidationError
from pydantic_core import PydanticSerializationError

from outbox.errors import PayloadError

T = TypeVar("T")

MAX_PAYLOAD_BYTES = 512 * 1024

# Errors are logged, so they name fields and leave values out.
STRICT = ConfigDict(strict=True, extra="forbid", allow_inf_nan=False, hide_input_in_errors=True)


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
        if self.decode(text) != value:
            raise PayloadError(
                f"{self.label} would not read back as it was written. "
                "Give each field a precise type that JSON can carry."
            )
        return text

    def decode(self, text: str) -> T:
        try:
            return self.adapter.validator.validate_json(text, extra=self.unknown_fields)  # type: ignore[no-any-return]
        except ValidationError as error:
            raise PayloadError(f"{self.label}: {_faults(error)}") from None


def _faults(error: ValidationError) -> str:
    faults = error.errors(include_input=False, include_url=False)
    return "; ".join(f"{'.'.join(map(str, fault['loc']))}: {fault['msg']}" for fault in faults[:5])
