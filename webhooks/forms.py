from datetime import timedelta
from typing import Any

from django import forms
from django.http import HttpRequest
from django.utils import timezone

from outbox.forms import EditForm, MomentField, ServiceForm
from webhooks.endpoints import MAX_CONCURRENCY, MAX_RATE, require_known_events
from webhooks.host import host
from webhooks.models import DEFAULT_CONCURRENCY, Endpoint


class EndpointForm(ServiceForm):
    url = forms.CharField(
        label="URL",
        widget=forms.TextInput({"placeholder": "https://example.com/hooks", "inputmode": "url"}),
        help_text="Passwords and tokens in it are stored encrypted, and shown as ***.",
    )
    events = forms.CharField(initial="*")
    concurrency = forms.IntegerField(
        label="Requests at once",
        initial=DEFAULT_CONCURRENCY,
        min_value=1,
        max_value=MAX_CONCURRENCY,
    )
    rate_limit = forms.IntegerField(
        label="Requests a second",
        required=False,
        min_value=1,
        max_value=MAX_RATE,
        help_text="Leave it empty for no limit.",
    )

    def __init__(self, *args: Any, **options: Any) -> None:
        super().__init__(*args, **options)
        names = ", ".join(host().event_names()).lower()
        advice = "Names, with commas between. * matches anything."
        self.fields["events"].help_text = f"{advice} Choose from: {names}." if names else advice

    def clean_events(self) -> list[str]:
        patterns: list[str] = self.cleaned_data["events"].lower().replace(",", " ").split()
        with self.showing_refusals():
            require_known_events(patterns, also=self.initial.get("events", "").split(", "))
        return patterns


class EditEndpointForm(EditForm, EndpointForm):
    def __init__(self, request: HttpRequest, endpoint: Endpoint) -> None:
        super().__init__(
            request,
            url=endpoint.url,
            events=", ".join(endpoint.events),
            concurrency=endpoint.concurrency,
            rate_limit=endpoint.rate_limit,
        )
        self.sealed_url = endpoint.sealed_url

    def version_of(self, name: str) -> str:
        """Two URLs that differ only in a token are shown alike."""
        return self.sealed_url if name == "url" else ""


class SecretForm(ServiceForm):
    secret = forms.CharField(
        required=False,
        widget=forms.PasswordInput({"autocomplete": "new-password"}),
        help_text="Leave it empty to have one generated.",
    )


class NewEndpointForm(EndpointForm, SecretForm):
    field_order = ["url", "events", "secret"]


class RotationForm(SecretForm):
    overlap = forms.BooleanField(
        label="Sign with the old secret too, for 24 hours", initial=True, required=False
    )


class RecoveryForm(ServiceForm):
    since = MomentField(
        initial=lambda: timezone.now() - timedelta(days=7),
        widget=forms.DateTimeInput({"type": "datetime-local"}, "%Y-%m-%dT%H:%M"),
    )

    def __init__(self, *args: Any, **options: Any) -> None:
        super().__init__(*args, **options)
        self.fields["since"].label = f"Since ({timezone.get_current_timezone_name()})"
