from django import forms
from django.http import HttpResponse
from django.shortcuts import get_object_or_404, redirect, render

from forge.repos import releases
from forge.repos.following import topic_of
from forge.repos.lookups import releases_in
from forge.repos.models import Release
from forge.request import ForgeRequest, SignedInRequest
from forge.web.pages import (
    Form,
    confirmation,
    lock_if_saving,
    markdown_field,
    offer_only_if,
    one_page_of,
    page,
)
from notifications.inbox import mark_read
from outbox.forms import EditForm


class ReleaseForm(Form):
    tag_name = forms.CharField(label="Tag", widget=forms.TextInput({"placeholder": "v1.0.0"}))
    target_commitish = forms.CharField(
        label="Target",
        required=False,
        help_text="The branch or commit for a new tag, if not the default branch.",
    )
    name = forms.CharField(label="Title", required=False)
    body = markdown_field("Notes")
    prerelease = forms.BooleanField(required=False, label="This is a pre-release")
    draft = forms.BooleanField(
        required=False, label="Draft: only members see it, and nobody is told"
    )


class EditReleaseForm(EditForm, ReleaseForm):
    pass


@page("GET", login=False)
def release_list(request: ForgeRequest) -> HttpResponse:
    visible = releases_in(request.repository, is_member=request.is_member)
    return render(request, "forge/releases.html", {"page": one_page_of(request, visible, 10)})


@page("GET", login=False)
def release(request: ForgeRequest, release_id: int) -> HttpResponse:
    found = _find(request, release_id)
    if request.user.is_authenticated:
        mark_read(request.user, topic_of(request.repository, found.thread))
    return render(request, "forge/releases.html", {"page": [found], "single": found})


@page("GET", "POST")
def new_release(request: SignedInRequest) -> HttpResponse:
    offer_only_if(request.is_member)
    form = ReleaseForm(request)
    if form.is_valid():
        with form.showing_refusals():
            return redirect(
                releases.create_release(
                    actor=request.user, repository=request.repository, **form.cleaned_data
                )
            )
    return form.show(heading="New release", action="Save release")


@page("GET", "POST")
def edit_release(request: SignedInRequest, release_id: int) -> HttpResponse:
    found = _find(request, release_id)
    offer_only_if(request.is_member)
    lock_if_saving(request, found)
    form = EditReleaseForm(
        request, **{field: getattr(found, field) for field in ReleaseForm.base_fields}
    )
    if form.is_valid():
        with form.showing_refusals():
            releases.edit_release(actor=request.user, release=found, **form.changes)
            return redirect(found)
    return form.show(heading=f"Edit {found}", action="Save release")


@page("GET", "POST")
def delete_release(request: SignedInRequest, release_id: int) -> HttpResponse:
    found = _find(request, release_id)
    offer_only_if(request.is_member)
    if request.method != "POST":
        return confirmation(request, f"Delete {found}?", "This cannot be undone.", "Delete release")
    releases.delete_release(actor=request.user, release=found)
    return redirect(f"/{request.repository}/releases")


def _find(request: ForgeRequest, release_id: int) -> Release:
    return get_object_or_404(
        releases_in(request.repository, is_member=request.is_member), pk=release_id
    )
