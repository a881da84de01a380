"""Forms only collect and redisplay. The services decide what is valid."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from django import forms
from django.contrib.auth.forms import AuthenticationForm
from django.core.exceptions import ValidationError
from django.http import HttpRequest, HttpResponse
from django.shortcuts import render

from forge.orgs.models import Membership


class Form(forms.Form):
    def __init__(self, request: HttpRequest) -> None:
        super().__init__(request.POST if request.method == "POST" else None, label_suffix="")
        self.request = request

    @contextmanager
    def showing_refusals(self) -> Iterator[None]:
        try:
            yield
        except ValidationError as error:
            self.add_error(None, error)

    def page(self, template: str, **context: Any) -> HttpResponse:
        status = 422 if self.errors else 200
        return render(self.request, template, {"form": self, **context}, status=status)


def markdown_field(label: str, *, required: bool) -> forms.CharField:
    widget = forms.Textarea({"rows": 6, "placeholder": "Markdown works here."})
    return forms.CharField(label=label, required=required, strip=False, widget=widget)


class LoginForm(AuthenticationForm):
    error_messages = {
        **AuthenticationForm.error_messages,
        "invalid_login": "That username and password do not match.",
    }

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, label_suffix="", **kwargs)


class TokenForm(Form):
    name = forms.CharField(label="What is it for?")


class OrganizationForm(Form):
    login = forms.CharField(label="Name", help_text="Letters, digits and hyphens.")


class MemberForm(Form):
    username = forms.CharField()
    role = forms.ChoiceField(choices=Membership.Role.choices)


class RepositoryForm(Form):
    name = forms.CharField()
    description = forms.CharField(required=False)
    private = forms.BooleanField(required=False, initial=True, label="Private: only members see it")


class IssueForm(Form):
    title = forms.CharField()
    body = markdown_field("Description", required=False)


class CommentForm(Form):
    body = markdown_field("Add a comment", required=True)
