from django.contrib.auth.decorators import login_required
from django.http import HttpResponse
from django.shortcuts import redirect, render
from django.views.decorators.cache import never_cache
from django.views.decorators.http import require_POST

from forge.accounts import services
from forge.accounts.names import find_user
from forge.errors import NotFound
from forge.orgs.models import Membership
from forge.orgs.permissions import organizations_of, require_member, require_organization, role_in
from forge.orgs.services import create_organization, set_membership
from forge.repos.models import Repository
from forge.request import SignedInRequest
from forge.web.forms import MemberForm, OrganizationForm, TokenForm
from notifications import inbox
from tenancy.transaction import unit_of_work


@login_required
def home(request: SignedInRequest) -> HttpResponse:
    accounts = [request.user, *organizations_of(request.user)]
    with unit_of_work(accounts):
        repositories = Repository.objects.filter(workspace__in=[each.pk for each in accounts])
        newest = repositories.select_related("workspace").order_by("-created_at")[:30]
        return render(request, "forge/home.html", {"accounts": accounts, "repositories": newest})


@login_required
def notifications(request: SignedInRequest) -> HttpResponse:
    return render(request, "forge/notifications.html", {"threads": inbox.threads(request.user)})


@never_cache
@login_required
def tokens(request: SignedInRequest) -> HttpResponse:
    form, token = TokenForm(request), None
    if form.is_valid():
        with form.showing_refusals():
            token = services.create_token(user=request.user, **form.cleaned_data)
    return form.page("forge/tokens.html", token=token, tokens=request.user.tokens.order_by("-pk"))


@require_POST
@login_required
def revoke_token(request: SignedInRequest, token_id: int) -> HttpResponse:
    services.revoke_token(user=request.user, token_id=token_id)
    return redirect("tokens")


@login_required
def new_organization(request: SignedInRequest) -> HttpResponse:
    form = OrganizationForm(request)
    if form.is_valid():
        with form.showing_refusals():
            return redirect(create_organization(actor=request.user, **form.cleaned_data))
    return form.page("forge/create.html", heading="New organization", action="Create organization")


@login_required
def members(request: SignedInRequest, owner: str) -> HttpResponse:
    organization = request.account
    require_organization(organization)
    require_member(request.user, organization)
    form = MemberForm(request)
    if form.is_valid():
        try:
            user, role = find_user(form.cleaned_data["username"]), form.cleaned_data["role"]
        except NotFound:
            form.add_error("username", "No user has that name.")
        else:
            with form.showing_refusals():
                set_membership(actor=request.user, organization=organization, user=user, role=role)
                return redirect(request.path)
    memberships = Membership.objects.filter(workspace=organization.pk).select_related("user")
    return form.page(
        "forge/members.html",
        memberships=memberships.order_by("user__slug"),
        is_owner=role_in(request.user, organization) == Membership.Role.OWNER,
    )
