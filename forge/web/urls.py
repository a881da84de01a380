from django.contrib.auth.views import LogoutView
from django.urls import URLPattern, URLResolver, include, path, register_converter
from django.urls.converters import StringConverter

from forge.accounts.names import RESERVED
from forge.web import (
    accounts,
    code,
    issues,
    labels,
    organizations,
    pulls,
    releases,
    repos,
    sessions,
)
from tenancy.middleware import no_unit_of_work


class AccountName(StringConverter):
    def to_python(self, value: str) -> str:
        if value.lower() in RESERVED:
            raise ValueError
        return value


register_converter(AccountName, "account")

in_repository: list[URLPattern | URLResolver] = [
    path("tree/<path:location>", code.tree),
    path("raw/<path:location>", code.raw),
    path("branches", code.branches),
    path("commits/<path:ref>", code.commits),
    path("commit/<ref>", code.commit),
    path("pulls", issues.issue_list, {"pulls": True}),
    path("pulls/new", pulls.new_pull),
    path("pull/<int:number>", issues.issue),
    path("pull/<int:number>/files", pulls.changes),
    path("pull/<int:number>/review", pulls.review),
    path("pull/<int:number>/comment", pulls.comment_on_line),
    path("pull/<int:number>/reviewers", pulls.reviewers),
    path("pull/<int:number>/draft", pulls.draft),
    path("pull/<int:number>/merge", pulls.merge, name="merge"),
    path("star", repos.star),
    path("watch", repos.watch),
    path("fork", repos.fork, name="fork"),
    path("settings", repos.settings),
    path("settings/transfer", repos.transfer, name="transfer"),
    path("settings/delete", repos.delete),
    path("settings/hooks/", include("webhooks.urls", namespace="repository-hooks")),
    path("issues", issues.issue_list),
    path("issues/new", issues.new_issue),
    path("issues/<int:number>", issues.issue),
    path("issues/<int:number>/edit", issues.edit_issue),
    path("issues/<int:number>/triage", issues.triage),
    path("issues/<int:number>/subscription", issues.subscription),
    path("issues/comments/<int:comment_id>/edit", issues.edit_comment),
    path("issues/comments/<int:comment_id>/delete", issues.delete_comment),
    path("labels", labels.label_list),
    path("labels/new", labels.new_label),
    path("labels/<int:label_id>/edit", labels.edit_label),
    path("labels/<int:label_id>/delete", labels.delete_label),
    path("releases", releases.release_list),
    path("releases/new", releases.new_release),
    path("releases/<int:release_id>", releases.release),
    path("releases/<int:release_id>/edit", releases.edit_release),
    path("releases/<int:release_id>/delete", releases.delete_release),
]

urlpatterns = [
    path("", accounts.home, name="home"),
    path("login", no_unit_of_work(sessions.Login.as_view()), name="login"),
    path("logout", no_unit_of_work(LogoutView.as_view()), name="logout"),
    path("signup", sessions.sign_up, name="sign-up"),
    path("password", sessions.request_reset, name="reset-password"),
    path("password/<uidb64>/<token>", sessions.ChoosePassword.as_view(), name="choose-password"),
    path("notifications/", include("notifications.urls")),
    path("settings/password", sessions.ChangePassword.as_view(), name="change-password"),
    path("settings/tokens", accounts.tokens, name="tokens"),
    path("settings/tokens/<int:token_id>/revoke", accounts.revoke_token, name="revoke-token"),
    path("organizations/new", organizations.new_organization, name="new-organization"),
    path("organizations/<account:owner>/members", organizations.members, name="members"),
    path(
        "organizations/<account:owner>/members/<username>/remove",
        organizations.remove_member,
        name="remove-member",
    ),
    path(
        "organizations/<account:owner>/hooks/",
        include("webhooks.urls", namespace="organization-hooks"),
    ),
    path("new/<account:owner>", repos.new_repository, name="new-repository"),
    path("<account:owner>", accounts.account, name="account"),
    path("<account:owner>/<repo>", code.home),
    path("<account:owner>/<repo>/", include(in_repository)),
]
