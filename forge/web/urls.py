from django.contrib.auth.views import LoginView, LogoutView
from django.urls import URLPattern, URLResolver, include, path, register_converter
from django.urls.converters import StringConverter

from forge.accounts.names import RESERVED
from forge.web import accounts, issues, repos
from forge.web.forms import LoginForm
from tenancy.middleware import no_unit_of_work


class AccountName(StringConverter):
    def to_python(self, value: str) -> str:
        if value.lower() in RESERVED:
            raise ValueError
        return value


register_converter(AccountName, "account")

repository_patterns: list[URLPattern | URLResolver] = [
    path("settings/hooks/", include("webhooks.urls", namespace="repository-hooks")),
    path("issues/new", issues.new_issue, name="new-issue"),
    path("issues/<int:number>", issues.issue, name="issue"),
    path("issues/comments/<int:comment_id>/delete", issues.delete_comment, name="delete-comment"),
]

urlpatterns = [
    path("", accounts.home, name="home"),
    path("login", no_unit_of_work(LoginView.as_view(form_class=LoginForm)), name="login"),
    path("logout", no_unit_of_work(LogoutView.as_view()), name="logout"),
    path("notifications", accounts.notifications, name="notifications"),
    path("settings/tokens", accounts.tokens, name="tokens"),
    path("settings/tokens/<int:token_id>/revoke", accounts.revoke_token, name="revoke-token"),
    path("organizations/new", accounts.new_organization, name="new-organization"),
    path("organizations/<account:owner>/members", accounts.members, name="members"),
    path(
        "organizations/<account:owner>/hooks/",
        include("webhooks.urls", namespace="organization-hooks"),
    ),
    path("new/<account:owner>", repos.new_repository, name="new-repository"),
    path("<account:owner>", repos.account, name="account"),
    path("<account:owner>/<repo>", issues.issue_list, name="repository"),
    path("<account:owner>/<repo>/", include(repository_patterns)),
]
