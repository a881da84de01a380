from django.contrib.auth.decorators import login_required
from django.core.paginator import Paginator
from django.http import HttpResponse
from django.shortcuts import redirect, render

from forge.orgs.permissions import require_member, role_in
from forge.repos.permissions import visible_repositories
from forge.repos.services import create_repository
from forge.request import ForgeRequest, SignedInRequest
from forge.web.forms import RepositoryForm


def account(request: ForgeRequest, owner: str) -> HttpResponse:
    repositories = Paginator(visible_repositories(request.user, request.account), 30)
    context = {
        "page": repositories.get_page(request.GET.get("page")),
        "is_member": role_in(request.user, request.account) is not None,
    }
    return render(request, "forge/account.html", context)


@login_required
def new_repository(request: SignedInRequest, owner: str) -> HttpResponse:
    require_member(request.user, request.account)
    form = RepositoryForm(request)
    if form.is_valid():
        with form.showing_refusals():
            fields = form.cleaned_data
            return redirect(create_repository(actor=request.user, owner=request.account, **fields))
    heading = f"New repository in {request.account}"
    return form.page("forge/create.html", heading=heading, action="Create repository")
