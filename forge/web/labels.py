from django import forms
from django.http import HttpResponse
from django.shortcuts import get_object_or_404, redirect, render

from forge.issues import labels
from forge.request import ForgeRequest, SignedInRequest
from forge.web.pages import Form, confirmation, lock_if_saving, offer_only_if, one_page_of, page
from outbox.forms import EditForm


class LabelForm(Form):
    name = forms.CharField()
    description = forms.CharField(required=False)
    color = forms.CharField(initial=f"#{labels.DEFAULT_COLOR}", widget=forms.ColorInput)


class EditLabelForm(EditForm, LabelForm):
    pass


@page("GET", login=False)
def label_list(request: ForgeRequest) -> HttpResponse:
    return render(
        request,
        "forge/labels.html",
        {"page": one_page_of(request, request.repository.labels.all(), 100)},
    )


@page("GET", "POST")
def new_label(request: SignedInRequest) -> HttpResponse:
    offer_only_if(request.is_member)
    form = LabelForm(request)
    if form.is_valid():
        with form.showing_refusals():
            labels.create_label(
                actor=request.user, repository=request.repository, **form.cleaned_data
            )
            return redirect(f"/{request.repository}/labels")
    return form.show(heading="New label", action="Create label")


@page("GET", "POST")
def edit_label(request: SignedInRequest, label_id: int) -> HttpResponse:
    label = get_object_or_404(request.repository.labels, pk=label_id)
    offer_only_if(request.is_member)
    lock_if_saving(request, label)
    form = EditLabelForm(
        request, name=label.name, description=label.description, color=f"#{label.color}"
    )
    if form.is_valid():
        with form.showing_refusals():
            labels.edit_label(actor=request.user, label=label, **form.changes)
            return redirect(f"/{request.repository}/labels")
    return form.show(heading="Edit label", action="Save")


@page("GET", "POST")
def delete_label(request: SignedInRequest, label_id: int) -> HttpResponse:
    label = get_object_or_404(request.repository.labels, pk=label_id)
    offer_only_if(request.is_member)
    if request.method != "POST":
        return confirmation(
            request, f"Delete {label}?", "It is taken off every issue.", "Delete label"
        )
    labels.delete_label(actor=request.user, label=label)
    return redirect(f"/{request.repository}/labels")
