"""Logging in, signing up, and passwords."""

from typing import Any

from django import forms
from django.conf import settings
from django.contrib import messages
from django.contrib.auth import views
from django.contrib.auth.forms import AuthenticationForm, PasswordChangeForm
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect
from django.urls import reverse_lazy

from forge.accounts import passwords
from forge.errors import NotFound
from forge.web.pages import Form, page


class LoginForm(AuthenticationForm):
    error_messages = {
        **AuthenticationForm.error_messages,
        "invalid_login": "That username and password do not match.",
    }


class PasswordForm(PasswordChangeForm):
    def save(self, commit: bool = True) -> Any:
        """Django's writes every column, as it was before the two slow hashes."""
        user = super().save(commit=False)
        if commit:
            user.save(update_fields=["password"])
        return user


class ResetForm(Form):
    email = forms.EmailField()


class SignUpForm(Form):
    login = forms.CharField(label="Username", help_text="Letters, digits and hyphens.")
    email = forms.EmailField(help_text="You will get a link there, to choose a password.")


class PlainLabels:
    def get_form_kwargs(self) -> dict[str, Any]:
        return {**super().get_form_kwargs(), "label_suffix": ""}  # type: ignore[misc]


class Login(PlainLabels, views.LoginView):
    form_class = LoginForm

    def get_context_data(self, **context: Any) -> dict[str, Any]:
        return super().get_context_data(**context, may_sign_up=settings.ALLOW_SIGNUP)


class ChoosePassword(PlainLabels, views.PasswordResetConfirmView):
    template_name = "forge/choose_password.html"

    def get_user(self, uidb64: str) -> Any:
        user: Any = super().get_user(uidb64)
        return user if user and passwords.may_choose_password(user) else None

    def form_valid(self, form: Any) -> HttpResponse:
        passwords.choose_password(user=self.user, password=form.cleaned_data["new_password1"])
        messages.success(self.request, f"Your password is set. Log in as {self.user}.")
        return redirect("login")


class ChangePassword(PlainLabels, views.PasswordChangeView):
    form_class = PasswordForm
    template_name = "forge/change_password.html"
    success_url = reverse_lazy("change-password")

    def form_valid(self, form: Any) -> HttpResponse:
        messages.success(self.request, "Your password was changed.")
        return super().form_valid(form)


@page("GET", "POST", login=False)
def request_reset(request: HttpRequest) -> HttpResponse:
    form = ResetForm(request)
    if form.is_valid():
        passwords.request_reset(**form.cleaned_data)
        messages.success(request, "If an account has that address, a link is on its way there.")
        return redirect("login")
    return form.show(heading="Reset your password", action="Send me a link")


@page("GET", "POST", login=False)
def sign_up(request: HttpRequest) -> HttpResponse:
    if not settings.ALLOW_SIGNUP:
        raise NotFound
    form = SignUpForm(request)
    if form.is_valid():
        with form.showing_refusals():
            passwords.sign_up(**form.cleaned_data)
            messages.success(request, "Follow the link in your email to choose a password.")
            return redirect("login")
    return form.show(heading="Sign up", action="Create account")
