from typing import Any

from django import template

from forge import markdown
from forge.accounts.models import User
from forge.git.diffs import FileDiff, Line
from forge.repos.following import watch_of
from forge.repos.lookups import parent_of
from forge.request import ForgeRequest
from tenancy.transaction import unit_of_work

register = template.Library()
register.filter("markdown", markdown.render)

SECTIONS = {name: name for name in ("issues", "pulls", "labels", "releases", "settings")} | {
    "pull": "pulls"
}
WATCH_CHOICES = {
    "participating": "Only threads that I take part in",
    "watching": "Everything",
    "ignoring": "Nothing, not even mentions",
}


@register.inclusion_tag("forge/repository_bar.html", takes_context=True)
def repository_bar(context: template.Context) -> dict[str, Any]:
    request: ForgeRequest = context["request"]
    repository, user = request.repository, request.user
    bar: dict[str, Any] = {"request": request, "user": user, "repository": repository}
    with unit_of_work(repository.workspace_id):  # Some pages have no unit of work of their own.
        bar["stars"] = repository.stars.count()
        if isinstance(user, User):
            bar["starred"] = repository.stars.filter(user=user).exists()
            bar["watch"] = watch_of(user, repository)
    section = SECTIONS.get("".join(request.path.split("/")[3:4]), "code")
    return bar | {
        "parent": parent_of(user, repository),
        "section": section,
        "choices": WATCH_CHOICES,
    }


@register.simple_tag
def document(text: str, tree_url: str, path: str) -> str:
    """Render a file's Markdown, whose relative links are relative to that file."""
    return markdown.render(text, base=f"{tree_url}/{path}")


@register.simple_tag
def remarks_on(remarks: dict[Any, list[Any]], file: FileDiff, line: Line) -> list[Any]:
    places = [("LEFT", line.old), ("RIGHT", line.new)]
    return [remark for place in places for remark in remarks.get((file.path, *place), [])]
