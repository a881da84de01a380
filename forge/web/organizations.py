from django import forms
from django.http import HttpResponse
from django.shortcuts import redirect

from forge.accounts.names import find_user
from forge.errors import NotFound
from forge.orgs import services
from forge.orgs.models import Membership
from forge.request import SignedInRequest, require_insider
from forge.web.pages import Form, offer_only_if, one_page_of, page


class OrganizationForm(Form):
    login = forms.CharField(label="Name", help_text="Letters, digits and hyphens.")


class MemberForm(Form):
    username = forms.CharField()
    role = forms.ChoiceField(choices=Membership.Role.choices)


@page("GET", "POST")
def new_organization(request: SignedInRequest) -> HttpResponse:
    form = OrganizationForm(request)
    if form.is_valid():
        with form.showing_refusals():
            return redirect(services.create_organization(actor=request.user, **form.cleaned_data))
    return form.show(heading="New organization", action="Create organization")


@page("GET", "POST")
def members(request: SignedInRequest) -> HttpResponse:
    require_insider(request)
    form = MemberForm(request)
    if form.is_valid():
        try:
            user, role = find_user(form.cleaned_data["username"]), form.cleaned_data["role"]
        except NotFound:
            form.add_error("username", "No user has that name.")
        else:
            with form.showing_refusals():
                services.set_membership(
                    actor=request.user, organization=request.account, user=user, role=role
                )
                return redirect(request.path)
    memberships = Membership.objects.filter(workspace=request.account.pk).select_related("user")
    return form.show(
        "forge/members.html", page=one_page_of(request, memberships.order_by("user__slug"), 100)
    )


@page("GET", "POST")
def remove_member(request: SignedInRequest, username: str) -> HttpResponse:
    require_insider(request)
    user, form = find_user(username), Form(request)
    offer_only_if(request.is_owner or user == request.user)
    if form.is_valid():
        with form.showing_refusals():
            services.remove_member(actor=request.user, organization=request.account, user=user)
            return (
                redirect("home") if user == request.user else redirect("members", request.account)
            )
    return form.show(
        heading=f"Remove {user} from {request.account}?",
        warning="They lose its private repositories, and webhooks that they set up are disabled.",
        action="Remove member",
        dangerous=True,
    )
