from django import forms
from django.http import HttpResponse
from django.shortcuts import redirect, render
from django.views.decorators.cache import never_cache

from forge.accounts import services
from forge.orgs.permissions import organizations_of
from forge.repos.lookups import belonging_to, repositories_everywhere, repositories_of
from forge.request import ForgeRequest, SignedInRequest
from forge.web.pages import Form, one_page_of, page


class TokenForm(Form):
    name = forms.CharField(label="What is it for?")


@page("GET")
def home(request: SignedInRequest) -> HttpResponse:
    with repositories_everywhere(request.user) as visible:
        own = one_page_of(request, visible.filter(belonging_to(request.user)))
        own.object_list = list(own.object_list)
        starred = list(visible.filter(stars__user=request.user)[:15])
    accounts = [request.user, *organizations_of(request.user)]
    return render(
        request, "forge/home.html", {"accounts": accounts, "page": own, "starred": starred}
    )


@page("GET", login=False)
def account(request: ForgeRequest) -> HttpResponse:
    repositories = repositories_of(request.account, is_member=request.is_member)
    return render(request, "forge/account.html", {"page": one_page_of(request, repositories)})


@never_cache
@page("GET", "POST")
def tokens(request: SignedInRequest) -> HttpResponse:
    form, token = TokenForm(request), None
    if form.is_valid():
        with form.showing_refusals():
            token = services.create_token(user=request.user, **form.cleaned_data)
    return form.show("forge/tokens.html", token=token, tokens=request.user.tokens.order_by("-pk"))


@page("POST")
def revoke_token(request: SignedInRequest, token_id: int) -> HttpResponse:
    services.revoke_token(user=request.user, token_id=token_id)
    return redirect("tokens")
