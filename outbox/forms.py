"""The base of the forms in the libraries' pages, and in a host's if it likes."""

import hashlib
import json
import re
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from datetime import UTC
from typing import Any

from django import forms
from django.core.exceptions import ValidationError
from django.http import HttpRequest
from django.utils.datastructures import MultiValueDict

__all__ = ["EditForm", "MomentField", "ServiceForm"]

RECORD = "shown"
NOT_SAVED = "Nothing was saved. Check what is marked below, then save again."
CHANGED_MEANWHILE = "Someone else changed this while you were editing."
PAGE_OUT_OF_DATE = "Your page was out of date, so this may have changed since you opened it."
BOTH_TEXTS = "Saving again stores your version in place of the present one, which is:"
CHOOSE_AGAIN = "This shows what is saved now. Change it again if you meant to."

Value = str | bool | frozenset[str]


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


class EditForm(forms.Form):
    """Merges what the user changed into a row that others may have changed since it was shown.

    Its initial values are the row's present ones. On a POST, lock the row before reading them,
    and write `changes` in the same transaction. Mix it into a `ServiceForm` or a `ModelForm`.

    The page carries a record of what it showed. A field that the user left alone takes its present
    value, and a set takes only the user's additions and removals. A field that someone else also
    changed, differently, is an error that shows both texts. So a page that comes back with errors
    holds the present values plus the user's changes, and its record is of the present values.
    """

    shown = forms.CharField(required=False, widget=forms.HiddenInput)

    @property
    def changes(self) -> dict[str, Any]:
        """The cleaned values of the fields that the user changed."""
        return {name: self.cleaned_data[name] for name in self.changed_data}

    def added(self, name: str) -> list[str]:
        return sorted(set(self.cleaned_data[name]) - set(self._present(name)))

    def removed(self, name: str) -> list[str]:
        return sorted(set(self._present(name)) - set(self.cleaned_data[name]))

    def record_as_saved(self) -> None:
        """Call it after saving if the answer is this form again, and not a redirect."""
        self.initial = {**self.initial, **self.changes}
        data: Any = self.data
        data[self.add_prefix(RECORD)] = self.get_initial_for_field(self.fields[RECORD], RECORD)

    def version_of(self, name: str) -> str:
        """Override for a field that shows only part of its value: what changes with the rest."""
        return ""

    def get_initial_for_field(self, field: forms.Field, field_name: str) -> Any:
        if field_name == RECORD:
            return json.dumps({name: self._entry(name) for name in self._editable()})
        return super().get_initial_for_field(field, field_name)

    def full_clean(self) -> None:
        conflicts = self._merge() if self.is_bound else {}
        super().full_clean()
        if conflicts:
            self.add_error(None, NOT_SAVED)
        for name, messages in conflicts.items():
            self.add_error(name, ValidationError(messages))
            if len(messages) > 1:  # A style sheet can then set the other person's text apart.
                self.errors[name].error_class += " conflict"

    def _merge(self) -> dict[str, list[str]]:
        """Replace the data with the merged values, and return the messages for each conflict."""
        record = _parse_record(self[RECORD].data)
        merged, conflicts = {RECORD: self[RECORD].initial}, {}
        self.changed_data = []
        for name in self._editable():
            merged[name], messages = self._merge_field(name, record.get(name))
            if self._comparable(name, merged[name]) != self._comparable(name, self._present(name)):
                self.changed_data.append(name)
            if messages:
                conflicts[name] = messages
        data: MultiValueDict[str, Any] = MultiValueDict()
        data.update(self.data)
        for name, value in merged.items():
            data.setlist(self.add_prefix(name), value if isinstance(value, list) else [value])
        self.data = data
        return conflicts

    def _merge_field(self, name: str, entry: Any) -> tuple[Any, list[str]]:
        sent, present = self[name].data, self._present(name)
        mine, theirs = self._comparable(name, sent), self._comparable(name, present)
        if sent is None or mine == theirs:
            return present, []
        if isinstance(mine, frozenset) and isinstance(entry, list):
            shown = frozenset(map(str, entry))
            return sorted((set(present) | (mine - shown)) - (shown - mine)), []
        if isinstance(mine, bool) and isinstance(entry, bool):
            return (present if mine == entry else sent), []
        if not isinstance(mine, str):
            # With no record, a box that was unticked cannot be told from one that was not sent.
            return present, [f"{PAGE_OUT_OF_DATE} {CHOOSE_AGAIN}"]
        if not isinstance(entry, str):
            return sent, [f"{PAGE_OUT_OF_DATE} {BOTH_TEXTS}", self._in_words(name)]
        if entry.partition(":")[0] == _digest(mine):
            return present, []
        if entry == self._entry(name):
            return sent, []
        return sent, [f"{CHANGED_MEANWHILE} {BOTH_TEXTS}", self._in_words(name)]

    def _editable(self) -> list[str]:
        return [name for name, each in self.fields.items() if name != RECORD and not each.disabled]

    def _present(self, name: str) -> Any:
        """The row's value, as its widget would send it."""
        field = self.fields[name]
        value = field.prepare_value(self.get_initial_for_field(field, name))
        if _is_set(field):
            return [str(each) for each in value or ()]
        if isinstance(field.widget, forms.CheckboxInput):
            return bool(value)
        return "" if value is None else str(value)

    def _comparable(self, name: str, value: Any) -> Value:
        """Leave out the differences that browsers and cleaning make."""
        field = self.fields[name]
        if _is_set(field):
            return frozenset(value or ())
        if isinstance(field.widget, forms.CheckboxInput):
            return bool(value)
        text = "" if value is None else str(value)
        if not isinstance(field.widget, forms.Textarea):
            return " ".join(text.split())
        text = re.sub(r"\r\n?", "\n", text)
        return text.strip() if getattr(field, "strip", True) else text.rstrip()

    def _entry(self, name: str) -> str | bool | list[str]:
        """A text is recorded as a digest, so that a long one is not sent twice."""
        value = self._comparable(name, self._present(name))
        if isinstance(value, str):
            version = self.version_of(name)
            return f"{_digest(value)}:{version and _digest(version)}"
        return value if isinstance(value, bool) else sorted(value)

    def _in_words(self, name: str) -> str:
        present = self._present(name)
        labels = {str(key): label for key, label in getattr(self.fields[name], "choices", ())}
        return str(labels.get(present, present)) or "(empty)"


def _is_set(field: forms.Field) -> bool:
    return isinstance(field, forms.MultipleChoiceField | forms.ModelMultipleChoiceField)


def _digest(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()[:32]


def _parse_record(sent: str | None) -> dict[str, Any]:
    """It needs no signature: a false one changes only what its sender could change anyway."""
    with suppress(ValueError, RecursionError):
        if isinstance(record := json.loads(sent or ""), dict):
            return record
    return {}
