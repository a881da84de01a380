"""A busy organization. Its prose and its files are the standard library's, not written for this."""

import ast
import subprocess
import sysconfig
from functools import cache
from itertools import cycle, islice
from pathlib import Path

from django.db import connection

from forge.git import storage
from forge.issues.comments import add_comment
from forge.issues.lookups import find_issue
from forge.issues.services import open_issue
from forge.pulls.lookups import find_pull
from forge.pulls.reviews import submit_review
from forge.repos.following import set_star
from forge.repos.releases import create_release
from tenancy.transaction import unit_of_work
from tests.factories import MembershipFactory, RepositoryFactory

# At the usual size.
ISSUES, COMMENTS, COMMITS, FILES = 1000, 100, 500, 50
MEMBERS = REPOSITORIES = LABELS = RELEASES = REVIEWS = 20

LIBRARY = Path(sysconfig.get_path("stdlib"))


@cache
def sources():
    found = [path for pattern in ("*.py", "[a-z]*/*.py") for path in sorted(LIBRARY.glob(pattern))]
    return [path for path in found if "test" not in str(path) and path.stat().st_size > 500]


def prose():
    functions = (
        node
        for path in cycle(sources())
        for node in ast.walk(ast.parse(path.read_bytes()))
        if isinstance(node, ast.FunctionDef)
    )
    return (text for node in functions if (text := ast.get_docstring(node)) and text.isascii())


def add_rows(team, ids, scale):
    repository, texts = team.repository, prose()
    people = [MembershipFactory(workspace=team.org).user for _ in range(MEMBERS * scale)]
    RepositoryFactory.create_batch(REPOSITORIES * scale, workspace=team.org)

    def taking_turns(count):
        for n, user in enumerate(islice(cycle(people), count * scale)):
            with unit_of_work(team.org):
                yield n, user

    for _, user in taking_turns(MEMBERS):
        set_star(actor=user, repository=repository, starred=True)
    with unit_of_work(team.org):
        issue, pull = find_issue(repository, ids["number"]), find_pull(repository, ids["pull"])
    for n, user in taking_turns(ISSUES):
        body, labels = next(texts), [f"area {n % (LABELS * scale)}"]
        fields = {"title": body.split("\n")[0][:200], "body": body, "labels": labels}
        open_issue(actor=user, repository=repository, assignees=[team.owner.login], **fields)
    for n, _ in taking_turns(COMMENTS):
        add_comment(actor=people[n % 5], issue=issue, body=next(texts))
    for n, _ in taking_turns(REVIEWS):
        submit_review(actor=people[n % 5], pull=pull, state="commented", body=next(texts))
    for n, user in taking_turns(RELEASES):
        create_release(actor=user, repository=repository, tag_name=f"v0.{n}", body=next(texts))


def tidy():
    with connection.cursor() as cursor:
        cursor.execute("VACUUM ANALYZE")


def add_history(clone, scale):
    script = bytearray()
    for n, path in enumerate(islice(cycle(sources()[: FILES * scale]), COMMITS * scale)):
        content = path.read_bytes() + b"# Revision %d\n" % n
        script += b"commit refs/heads/main\ncommitter T <t@example.test> %d +0000\n" % (17e8 + n)
        script += b"data 6\nRevise\n" + (b"" if n else b"from refs/heads/main^0\n")
        name = bytes(path.relative_to(LIBRARY))
        script += b"M 644 inline lib/%s\ndata %d\n%s\n" % (name, len(content), content)
    subprocess.run(["git", "fast-import", "--quiet"], cwd=clone.folder, input=script, check=True)
    clone.git("reset", "--hard")


def change_files(clone):
    for path in (clone.folder / "lib").rglob("*.py"):
        path.write_bytes(path.read_bytes().replace(b"import ", b"import  ", 1) + b"# Again\n")
    clone.commit("README.md", b"Changed")


def big_change(team):
    return {"ref": storage.read_refs(team.repository.git)["refs/heads/topic"]}
