"""The base of the forms in the libraries' pages, and in a host's if it likes."""

from collections.abc import Iterator
from contextlib import contextmanager
from datetime import UTC
from typing import Any

from django import forms
from django.core.exceptions import ValidationError
from django.http import HttpRequest


class MomentField(forms.DateTimeField):
    """Gives UTC for a time with an offset, since PostgreSQL refuses those over 15 hours."""

    def to_python(self, value: Any) -> Any:
        moment = super().to_python(value)
        try:
            return moment.astimezone(UTC) if moment and moment.tzinfo else moment
        except OverflowError:
            raise ValidationError(self.error_messages["invalid"], "invalid") from None


class ServiceForm(forms.Form):
    """Only collects and redisplays. The service that it feeds decides what is valid."""

    def __init__(self, request: HttpRequest, **initial: Any) -> None:
        data = request.POST if request.method == "POST" else None
        super().__init__(data, initial=initial, label_suffix="")
        self.request = request

    @contextmanager
    def showing_refusals(self) -> Iterator[None]:
        try:
            yield
        except ValidationError as error:
            for field, messages in error.message_dict.items():
                self.add_error(field if field in self.fields else None, " ".join(messages))
