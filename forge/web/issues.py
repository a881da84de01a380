from typing import Any

from django import forms
from django.contrib.auth.views import redirect_to_login
from django.http import HttpResponse
from django.shortcuts import redirect, render

from forge.accounts.models import User
from forge.issues import comments, services
from forge.issues.lookups import SORTS, IssueFilter, comments_on, find_comment, find_issue
from forge.issues.models import Issue
from forge.issues.triage import set_assignees, set_labels
from forge.orgs.permissions import members_of
from forge.pulls.lookups import find_pull, is_mergeable
from forge.repos.following import set_subscription, topic_of
from forge.request import ForgeRequest, SignedInRequest, may_edit
from forge.web.pages import (
    Form,
    confirmation,
    lock_if_saving,
    markdown_field,
    offer_only_if,
    one_page_of,
    page,
    set_changes,
)
from notifications.inbox import mark_read
from notifications.subscriptions import hears_of
from outbox.forms import EditForm


class IssueForm(Form):
    title = forms.CharField()
    body = markdown_field("Description")


class CommentForm(Form):
    body = markdown_field("Comment")


class EditIssueForm(EditForm, IssueForm):
    pass


class EditCommentForm(EditForm, CommentForm):
    pass


class TriageForm(EditForm, Form):
    def __init__(self, request: ForgeRequest, issue: Issue) -> None:
        labels, assignees = (
            [str(each) for each in related.all()] for related in (issue.labels, issue.assignees)
        )
        super().__init__(request, labels=labels, assignees=assignees)
        members = members_of(request.account).values_list("login", flat=True)
        choices = {
            "assignees": list(dict.fromkeys([*assignees, *members])),
            "labels": list(request.repository.labels.values_list("name", flat=True)),
        }
        for field, names in choices.items():
            self.fields[field] = forms.MultipleChoiceField(
                choices=[(name, name) for name in names],
                required=False,
                widget=forms.CheckboxSelectMultiple,
                help_text="" if names else "There are none yet. Create some under Labels.",
            )


@page("GET", login=False)
def issue_list(request: ForgeRequest, pulls: bool = False) -> HttpResponse:
    given: dict[str, Any] = {
        name: request.GET.get(name, "") for name in ("labels", "assignee", "creator", "q")
    }
    state, sort = request.GET.get("state"), request.GET.get("sort")
    wanted = IssueFilter(
        state=state if state in ("closed", "all") else "open",
        sort=sort if sort in SORTS else "created",
        pulls=pulls,
        **given,
    )
    context = {
        "page": one_page_of(request, wanted.apply(request.repository)),
        "filter": wanted,
        "noun": "pull request" if pulls else "issue",
        "is_narrowed": any(given.values()),
        "labels": request.repository.labels.all(),
    }
    return render(request, "forge/issues.html", context)


@page("GET", "POST")
def new_issue(request: SignedInRequest) -> HttpResponse:
    form = IssueForm(request)
    if form.is_valid():
        with form.showing_refusals():
            return redirect(
                services.open_issue(
                    actor=request.user, repository=request.repository, **form.cleaned_data
                )
            )
    return form.show(heading="New issue", action="Open issue")


@page("GET", "POST", login=False)
def issue(request: ForgeRequest, number: int) -> HttpResponse:
    issue, form, user = find_issue(request.repository, number), CommentForm(request), request.user
    if request.path.lower() != issue.get_absolute_url().lower() and not form.is_bound:
        return redirect(issue)  # Issues and pull requests share their numbers.
    context = _conversation(issue)
    if not isinstance(user, User):
        return (
            redirect_to_login(request.path)
            if form.is_bound
            else form.show("forge/issue.html", **context)
        )
    if form.is_valid():
        with form.showing_refusals():
            return _reply(user, issue, form.cleaned_data["body"], request.POST.get("state"))
    topic = topic_of(request.repository, issue.thread)
    mark_read(user, topic)
    context["may_edit"] = may_edit(request, issue.author_id)
    return form.show("forge/issue.html", **context, subscribed=hears_of(user, topic))


def _conversation(issue: Issue) -> dict[str, Any]:
    if not issue.is_pull:
        return {"issue": issue, "comments": comments_on(issue)}
    pull = find_pull(issue.repository, issue.number)
    remarks = [
        *pull.reviews.select_related("author"),
        *pull.review_comments.select_related("author"),
    ]
    posts: list[Any] = [*comments_on(issue), *remarks]
    posts.sort(key=lambda post: post.created_at)
    return {"issue": issue, "comments": posts, "pull": pull, "mergeable": is_mergeable(pull)}


def _reply(user: User, issue: Issue, body: str, state: str | None) -> HttpResponse:
    """One form both comments, and closes or reopens."""
    changes_state = state in Issue.State.values
    comment = None
    if body.strip() or not changes_state:
        comment = comments.add_comment(actor=user, issue=issue, body=body)
    if state and changes_state:
        services.set_state(actor=user, issue=issue, state=state)
    return redirect(comment or issue)


@page("GET", "POST")
def edit_issue(request: SignedInRequest, number: int) -> HttpResponse:
    issue = find_issue(request.repository, number)
    offer_only_if(may_edit(request, issue.author_id))
    lock_if_saving(request, issue)
    form = EditIssueForm(request, title=issue.title, body=issue.body)
    if form.is_valid():
        with form.showing_refusals():
            services.edit_issue(actor=request.user, issue=issue, **form.changes)
            return redirect(issue)
    return form.show(heading=f"Edit issue #{number}", action="Save")


@page("GET", "POST")
def triage(request: SignedInRequest, number: int) -> HttpResponse:
    issue = find_issue(request.repository, number)
    offer_only_if(request.is_member)
    lock_if_saving(request, issue)
    form = TriageForm(request, issue)
    if form.is_valid():
        with form.showing_refusals():
            for mode, logins in set_changes(form, "assignees"):
                set_assignees(actor=request.user, issue=issue, logins=logins, mode=mode)
            for mode, names in set_changes(form, "labels"):
                set_labels(actor=request.user, issue=issue, names=names, mode=mode)
            return redirect(issue)
    return form.show(heading=f"Assignees and labels of #{number}", action="Save")


@page("POST")
def subscription(request: SignedInRequest, number: int) -> HttpResponse:
    issue, muted = find_issue(request.repository, number), request.POST.get("muted") == "true"
    set_subscription(
        actor=request.user, repository=request.repository, thread=issue.thread, muted=muted
    )
    return redirect(issue)


@page("GET", "POST")
def edit_comment(request: SignedInRequest, comment_id: int) -> HttpResponse:
    comment = find_comment(request.repository, comment_id)
    offer_only_if(may_edit(request, comment.author_id))
    lock_if_saving(request, comment)
    form = EditCommentForm(request, body=comment.body)
    if form.is_valid():
        with form.showing_refusals():
            if form.changes:
                comments.edit_comment(actor=request.user, comment=comment, **form.changes)
            return redirect(comment)
    return form.show(heading="Edit comment", action="Save")


@page("GET", "POST")
def delete_comment(request: SignedInRequest, comment_id: int) -> HttpResponse:
    comment = find_comment(request.repository, comment_id)
    offer_only_if(may_edit(request, comment.author_id))
    if request.method != "POST":
        return confirmation(request, "Delete this comment?", comment.body[:300], "Delete comment")
    comments.delete_comment(actor=request.user, comment=comment)
    return redirect(comment.issue)
