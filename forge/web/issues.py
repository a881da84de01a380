from django.contrib.auth.decorators import login_required
from django.contrib.auth.views import redirect_to_login
from django.core.paginator import Paginator
from django.http import HttpResponse
from django.shortcuts import redirect, render
from django.views.decorators.http import require_POST

from forge.accounts.models import User
from forge.issues import services
from forge.issues.lookups import comments_on, find_comment, find_issue, issues_in
from forge.orgs.permissions import role_in
from forge.request import ForgeRequest, SignedInRequest
from forge.web.forms import CommentForm, IssueForm


def issue_list(request: ForgeRequest, owner: str, repo: str) -> HttpResponse:
    page = Paginator(issues_in(request.repository), 30).get_page(request.GET.get("page"))
    return render(request, "forge/issues.html", {"page": page})


@login_required
def new_issue(request: SignedInRequest, owner: str, repo: str) -> HttpResponse:
    form = IssueForm(request)
    if form.is_valid():
        with form.showing_refusals():
            fields = form.cleaned_data
            issue = services.open_issue(actor=request.user, repository=request.repository, **fields)
            return redirect(issue)
    return form.page("forge/create.html", heading="New issue", action="Open issue")


def issue(request: ForgeRequest, owner: str, repo: str, number: int) -> HttpResponse:
    issue = find_issue(request.repository, number)
    form = CommentForm(request)
    if form.is_valid():
        if not isinstance(request.user, User):
            return redirect_to_login(request.path)
        with form.showing_refusals():
            comment = services.add_comment(actor=request.user, issue=issue, **form.cleaned_data)
            return redirect(comment)
    return form.page(
        "forge/issue.html",
        issue=issue,
        comments=comments_on(issue),
        is_member=role_in(request.user, request.account) is not None,
    )


@require_POST
@login_required
def delete_comment(
    request: SignedInRequest, owner: str, repo: str, comment_id: int
) -> HttpResponse:
    comment = find_comment(request.repository, comment_id)
    services.delete_comment(actor=request.user, comment=comment)
    return redirect(comment.issue)
