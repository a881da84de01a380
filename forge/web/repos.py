from typing import Any, get_args

from django import forms
from django.contrib import messages
from django.core.exceptions import BadRequest
from django.http import HttpResponse, HttpResponseRedirect
from django.shortcuts import redirect
from django.utils.http import url_has_allowed_host_and_scheme

from forge.accounts.models import Account
from forge.git.names import BRANCHES
from forge.orgs.permissions import organizations_of
from forge.repos import following, services
from forge.repos.lookups import refs_in
from forge.repos.permissions import require_repository_owner
from forge.request import SignedInRequest
from forge.web.pages import Form, offer_only_if, page
from outbox.forms import EditForm


class RepositoryForm(Form):
    name = forms.CharField()
    description = forms.CharField(required=False)
    private = forms.BooleanField(required=False, initial=True, label="Private: only members see it")


class SettingsForm(EditForm, RepositoryForm):
    default_branch = forms.ChoiceField(required=False)


class DestinationForm(Form):
    """Where a repository is forked or transferred to."""

    owner = forms.ChoiceField()
    name = forms.CharField()

    def __init__(self, request: SignedInRequest) -> None:
        super().__init__(request, name=request.repository.name)
        accounts: list[Account] = [request.user, *organizations_of(request.user)]
        accounts.sort(key=lambda account: account.pk == request.account.pk)  # The present one last.
        self.accounts = {account.login: account for account in accounts}
        self.fields["owner"] = forms.ChoiceField(
            choices=[(login, login) for login in self.accounts], label_suffix=""
        )

    def clean_owner(self) -> Account:
        return self.accounts[self.cleaned_data["owner"]]


class DeletionForm(Form):
    name = forms.CharField(label="Type the repository's name to confirm")


@page("GET", "POST")
def new_repository(request: SignedInRequest) -> HttpResponse:
    offer_only_if(request.is_member)
    form = RepositoryForm(request)
    if form.is_valid():
        with form.showing_refusals():
            return redirect(
                services.create_repository(
                    actor=request.user, owner=request.account, **form.cleaned_data
                )
            )
    return form.show(heading=f"New repository in {request.account}", action="Create repository")


@page("GET", "POST")
def settings(request: SignedInRequest) -> HttpResponse:
    offer_only_if(request.is_owner)
    repository = request.repository
    if request.method == "POST":
        require_repository_owner(request.user, repository)  # Locks it, and reads it again.
    form = SettingsForm(
        request,
        name=repository.name,
        description=repository.description,
        private=repository.private,
        default_branch=repository.default_branch,
    )
    branches = map(str, refs_in(repository, BRANCHES))
    form.offer("default_branch", [repository.default_branch, *branches])
    if form.is_valid():
        with form.showing_refusals():
            services.edit_repository(actor=request.user, repository=repository, **form.changes)
            messages.success(request, "The settings were saved.")
            return redirect(f"/{repository}/settings")
    return form.show("forge/settings.html")


@page("GET", "POST")
def fork(request: SignedInRequest) -> HttpResponse:
    form = DestinationForm(request)
    if form.is_valid():
        with form.showing_refusals():
            return redirect(
                services.fork_repository(
                    actor=request.user, repository=request.repository, **form.cleaned_data
                )
            )
    return form.show(heading=f"Fork {request.repository}", action="Create fork")


@page("GET", "POST")
def transfer(request: SignedInRequest) -> HttpResponse:
    offer_only_if(request.is_owner)
    form = DestinationForm(request)
    if form.is_valid():
        with form.showing_refusals():
            services.transfer_repository(
                actor=request.user, repository=request.repository, **form.cleaned_data
            )
            return redirect(request.repository)
    return form.show(
        heading=f"Transfer {request.repository}",
        warning="Its code, issues, releases and stars go with it. Its webhooks arrive disabled.",
        action="Transfer",
        dangerous=True,
    )


@page("GET", "POST")
def delete(request: SignedInRequest) -> HttpResponse:
    offer_only_if(request.is_owner)
    form, repository = DeletionForm(request), request.repository
    if form.is_valid():
        if form.cleaned_data["name"].lower() in (repository.slug, str(repository).lower()):
            services.delete_repository(actor=request.user, repository=repository)
            messages.success(request, f"{repository} was deleted.")
            return redirect(request.account)
        form.add_error("name", f"That is not {repository.name}.")
    return form.show(
        heading=f"Delete {repository}?",
        warning="Its code, issues, releases and webhooks go with it. This cannot be undone.",
        action="Delete repository",
        dangerous=True,
    )


@page("POST")
def star(request: SignedInRequest) -> HttpResponse:
    starred = request.POST.get("starred") == "true"
    following.set_star(actor=request.user, repository=request.repository, starred=starred)
    return _back(request)


@page("POST")
def watch(request: SignedInRequest) -> HttpResponse:
    choice: Any = request.POST.get("watch", "watching")
    if choice not in get_args(following.Watch):
        raise BadRequest
    following.set_watch(actor=request.user, repository=request.repository, watch=choice)
    return _back(request)


def _back(request: SignedInRequest) -> HttpResponse:
    referrer = request.headers.get("Referer", "")
    is_ours = url_has_allowed_host_and_scheme(referrer, request.get_host())
    return HttpResponseRedirect(referrer if is_ours else request.repository.get_absolute_url())
