"""What a pull request has beyond the pages of its issue."""

from typing import Any

from django import forms
from django.contrib import messages
from django.core.exceptions import ValidationError
from django.http import HttpResponse
from django.shortcuts import redirect, render

from forge.errors import Conflict
from forge.git.names import BRANCHES
from forge.orgs.permissions import members_of
from forge.pulls import merging, reviews, services
from forge.pulls.lookups import commits_of, diff_of, find_pull
from forge.pulls.models import Review
from forge.repos.lookups import refs_in
from forge.request import ForgeRequest, SignedInRequest
from forge.web.pages import Form, lock_if_saving, markdown_field, offer_only_if, page, set_changes
from outbox.forms import EditForm

VERDICTS = [
    (Review.State.COMMENTED.value, "Comment"),
    (Review.State.APPROVED.value, "Approve"),
    (Review.State.CHANGES_REQUESTED.value, "Request changes"),
]


class PullForm(Form):
    head = forms.CharField(label="From", help_text="A branch here, or OWNER:BRANCH in a fork.")
    base = forms.ChoiceField(label="Into")
    title = forms.CharField()
    body = markdown_field("Description")
    draft = forms.BooleanField(required=False, label="Draft: not ready to be merged")


class ReviewForm(Form):
    body = markdown_field("Summary")
    state = forms.ChoiceField(label="Verdict", choices=VERDICTS, widget=forms.RadioSelect)
    commit_id = forms.CharField(required=False, widget=forms.HiddenInput)


class ReviewCommentForm(Form):
    body = markdown_field("Comment", required=True)
    path = forms.CharField(strip=False, widget=forms.HiddenInput)
    line = forms.IntegerField(widget=forms.HiddenInput)
    side = forms.ChoiceField(choices=[("LEFT", ""), ("RIGHT", "")], widget=forms.HiddenInput)
    commit_id = forms.CharField(required=False, widget=forms.HiddenInput)


class ReviewersForm(EditForm, Form):
    reviewers = forms.MultipleChoiceField(required=False, widget=forms.CheckboxSelectMultiple)


@page("GET", "POST")
def new_pull(request: SignedInRequest) -> HttpResponse:
    repository = request.repository
    form = PullForm(request, base=repository.default_branch, head=request.GET.get("head", ""))
    form.offer("base", map(str, refs_in(repository, BRANCHES)))
    if form.is_valid():
        with form.showing_refusals():
            return redirect(
                services.open_pull(actor=request.user, repository=repository, **form.cleaned_data)
            )
    return form.show(heading="New pull request", action="Open pull request")


@page("GET", login=False)
def changes(request: ForgeRequest, number: int) -> HttpResponse:
    pull = find_pull(request.repository, number)
    diff = diff_of(pull)
    remarks: dict[tuple[str, str, int | None], list[Any]] = {}
    for comment in (
        pull.review_comments.filter(commit_id=pull.head_sha).select_related("author").order_by("pk")
    ):
        remarks.setdefault((comment.path, comment.side, comment.line), []).append(comment)
    context = {
        "issue": pull.issue,
        "pull": pull,
        "diff": diff,
        "remarks": remarks,
        "commits": commits_of(pull),
    }
    return render(request, "forge/changes.html", context)


@page("GET", "POST")
def review(request: SignedInRequest, number: int) -> HttpResponse:
    pull = find_pull(request.repository, number)
    form = ReviewForm(
        request, state=Review.State.COMMENTED, commit_id=request.GET.get("commit_id", pull.head_sha)
    )
    if form.is_valid():
        with form.showing_refusals():
            return redirect(
                reviews.submit_review(actor=request.user, pull=pull, **form.cleaned_data)
            )
    return form.show(heading=f"Review #{number}", action="Submit review")


@page("GET", "POST")
def comment_on_line(request: SignedInRequest, number: int) -> HttpResponse:
    pull = find_pull(request.repository, number)
    place = {field: request.GET.get(field, "") for field in ("path", "line", "side", "commit_id")}
    form = ReviewCommentForm(request, **place)
    if form.is_valid():
        with form.showing_refusals():
            comment = reviews.comment_on_line(actor=request.user, pull=pull, **form.cleaned_data)
            return redirect(f"{pull.get_absolute_url()}/files#discussion_r{comment.pk}")
    return form.show(
        heading=f"Comment on {place['path']}, line {place['line']}", action="Add comment"
    )


@page("GET", "POST")
def reviewers(request: SignedInRequest, number: int) -> HttpResponse:
    pull = find_pull(request.repository, number)
    offer_only_if(request.is_member)
    lock_if_saving(request, pull.issue)
    asked = [user.login for user in pull.requested_reviewers.all()]
    form = ReviewersForm(request, reviewers=asked)
    form.offer(
        "reviewers",
        [*asked, *map(str, members_of(request.account).exclude(pk=pull.issue.author_id or 0))],
    )
    if form.is_valid():
        with form.showing_refusals():
            for mode, logins in set_changes(form, "reviewers"):
                reviews.request_reviews(actor=request.user, pull=pull, logins=logins, mode=mode)
            return redirect(pull)
    return form.show(heading=f"Who should review #{number}?", action="Save")


@page("POST")
def draft(request: SignedInRequest, number: int) -> HttpResponse:
    pull = find_pull(request.repository, number)
    try:
        services.set_draft(actor=request.user, pull=pull, draft=request.POST.get("draft") == "true")
    except ValidationError as refusal:
        messages.error(request, refusal.messages[0])
    return redirect(pull)


@page("POST")
def merge(request: SignedInRequest, number: int) -> HttpResponse:
    try:
        merging.merge(
            actor=request.user,
            repository=request.repository,
            number=number,
            sha=request.POST.get("sha", ""),
        )
    except Conflict as refusal:
        messages.error(request, f"Not merged. {refusal}")
    return redirect(f"/{request.repository}/pull/{number}")
