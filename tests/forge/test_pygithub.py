"""Unmodified PyGithub drives a live server and worker through the whole catalogue."""

from collections import Counter

import pytest
from github import Auth, BadCredentialsException, Github, GithubException, UnknownObjectException

from forge.consumers.webhook_fanout import TRANSLATIONS
from outbox._queue import registry
from outbox.models import OutboxEvent, OutboxJob
from outbox.testing import skip_backoff
from tests.factories import UserFactory
from tests.forge.github_schemas import mismatches
from tests.support.api import token_for
from tests.support.basics import everywhere, wait_until
from tests.support.git import Clone, remote

DECLARED = {
    event for event in registry.event_types.values() if event.__module__.startswith("forge")
}


def is_quiet():
    """Events lead to jobs and jobs to events, so both are read in one snapshot."""
    skip_backoff()  # For the check that follows each push.
    events, jobs = (
        m.objects.exclude(state="processed").values("pk") for m in (OutboxEvent, OutboxJob)
    )
    return not everywhere(events.union(jobs))


class Session:
    def __init__(self, site, receiver, folder):
        self.folder = folder
        self.tokens = {name: token_for(UserFactory(login=name)) for name in ("ada", "grace")}
        self.site, self.receiver, self.seen = site, receiver, 0
        self.ada, self.grace = map(self.client, self.tokens.values())

    def clone(self, name, repository):
        return Clone(remote(self.site, repository, self.tokens[name]), self.folder / name)

    def client(self, token):
        return Github(
            auth=Auth.Token(token),
            base_url=f"{self.site}/api/v3",
            seconds_between_requests=0,
            seconds_between_writes=0,
            per_page=2,
        )

    def organization(self, login):
        self.ada.requester.requestJsonAndCheck("POST", "/orgs", input={"login": login})
        organization = self.ada.get_organization(login.upper())
        organization.create_hook("web", {"url": f"{self.receiver.url}/{login}"}, ["*"])
        self.expect("ping")
        return organization

    def expect(self, *names):
        """Once all is quiet, exactly these webhooks have arrived since the last call."""
        wait_until(is_quiet)
        new, self.seen = self.receiver.received[self.seen :], len(self.receiver.received)
        bodies = {
            f"{r.headers['x-github-event']} {r.json.get('action', '')}".strip(): r for r in new
        }
        assert (sorted(bodies), len(new)) == (sorted(names), len(names))
        return bodies[names[0]] if names else None


def test_every_declared_event_has_a_webhook():
    assert set(TRANSLATIONS) == DECLARED


def test_the_whole_catalogue(receiver, smtp, processes, tmp_path):
    site = processes.web()
    processes.worker(SITE_URL=site, OUTBOX_LEASE=20)
    session = Session(site, receiver, tmp_path)
    acme = session.organization("acme")
    for part in (
        accounts,
        repositories,
        labels,
        issues,
        releases,
        following,
        notifications,
        moving,
        pull_requests,
    ):
        part(session, acme)

    told = Counter(mail["To"] for mail in smtp.messages if "Mend" in mail["Subject"])
    assert told == {
        "ada@example.test": 5,  # Opened, ready twice, asked to review, and pushed.
        "grace@example.test": 3,  # A comment on a line, a review, and the merge.
    }

    produced = {event.type for event in everywhere(OutboxEvent)}
    assert produced == {event.event_type for event in DECLARED}
    assert max(Counter(each.headers["webhook-id"] for each in receiver.received).values()) == 1

    theirs = [r for r in receiver.received if r.headers["x-github-event"] != "subscription"]
    assert {
        wrong for r in theirs for wrong in mismatches(r.headers["x-github-event"], r.json)
    } == set()


def test_the_schema_check_can_fail():
    wrong = mismatches("issues", {"action": "opened", "issue": {"number": "1", "colour": "red"}})
    assert len(wrong) == 2


def accounts(session, acme):
    with pytest.raises(BadCredentialsException):
        _ = session.client("nonsense").get_user().login
    grace = session.ada.get_user("grace")
    acme.add_to_members(grace)
    session.expect("organization member_added")
    acme.remove_from_members(grace)
    session.expect("organization member_removed")
    assert not acme.has_in_members(grace)
    acme.add_to_members(grace, role="member")
    acme.add_to_members(grace, role="member")
    session.expect("organization member_added")
    assert [member.login for member in acme.get_members()] == ["ada", "grace"]
    assert [each.login for each in session.grace.get_user().get_orgs()] == ["acme"]
    with pytest.raises(GithubException, match="last owner"):
        acme.remove_from_membership(session.ada.get_user("ada"))


def repositories(session, acme):
    repository = acme.create_repo("draft", visibility="private")
    assert session.expect("repository created").json["repository"]["private"]
    repository.edit(name="site", description="Our site")
    renamed = session.expect("repository renamed", "repository edited")
    assert renamed.json["changes"] == {"repository": {"name": {"from": "draft"}}}
    for private, action in [(False, "publicized"), (True, "privatized")]:
        repository.edit(private=private)
        session.expect(f"repository {action}")
    repository.edit(private=True, description="Our site")
    session.expect()
    with pytest.raises(UnknownObjectException):
        session.ada.get_repo("acme/draft").id  # noqa: B018
    assert [each.full_name for each in session.grace.get_user().get_repos()] == ["acme/site"]


def labels(session, acme):
    repository = acme.get_repo("site")
    label = repository.create_label("Größe/XL", "FF0000")
    session.expect("label created")
    repository.get_label("GRÖSSE/xl").edit("area: docs", "00ff00", "Words")
    assert session.expect("label edited").json["changes"]["name"] == {"from": label.name}
    repository.get_label("area: docs").delete()
    assert session.expect("label deleted").json["label"]["color"] == "00ff00"


def issues(session, acme):
    repository = acme.get_repo("site")
    issue = repository.create_issue("Broken", "It is.", labels=["bug"], assignee="grace")
    session.expect("issues opened", "issues labeled", "issues assigned", "label created")
    issue.edit(title="Very broken")
    assert session.expect("issues edited").json["changes"] == {"title": {"from": "Broken"}}
    issue.edit(title="Very broken", state="open", labels=["BUG"])
    issue.add_to_labels("bug")
    issue.add_to_assignees("grace")
    session.expect()

    for number in range(2, 6):
        assert repository.create_issue(f"Issue {number}").number == number
        session.expect("issues opened")
    assert repository.get_issues().totalCount == 5
    assert [each.number for each in repository.get_issues(direction="asc")] == [1, 2, 3, 4, 5]
    for narrowed in ({"labels": ["bug"]}, {"assignee": "Grace"}):
        assert [each.number for each in repository.get_issues(**narrowed)] == [1]

    issue.remove_from_labels("bug")
    issue.remove_from_assignees("grace")
    session.expect("issues unlabeled", "issues unassigned")
    issue.edit(state="closed")
    assert session.expect("issues closed").json["issue"]["closed_at"]
    assert [each.number for each in repository.get_issues(state="closed")] == [1]
    issue.edit(state="open")
    session.expect("issues reopened")

    comment = issue.create_comment("Frist")
    sent = session.expect("issue_comment created").json
    for url in urls_in(sent):
        assert session.ada.requester.requestJson("GET", url)[0] == 200, url
    comment.edit("First")
    assert session.expect("issue_comment edited").json["changes"] == {"body": {"from": "Frist"}}
    comment.delete()
    session.expect("issue_comment deleted")


def urls_in(body):
    for field, value in body.items():
        if isinstance(value, dict):
            yield from urls_in(value)
        elif field.endswith("url") and field not in ("html_url", "clone_url"):
            yield value


def releases(session, acme):
    repository = acme.get_repo("site")
    clone = session.clone("ada", "acme/site")
    sha = clone.commit("kettle.py", b"leaks = True\n")
    clone.push()
    assert [commit["id"] for commit in session.expect("push", "create").json["commits"]] == [sha]
    draft = repository.create_git_release("v1.0", "One", "Notes", draft=True)
    session.expect("release created")
    draft.update_release("The first", "Notes", draft=False)
    session.expect("release edited", "release published", "push", "create")
    second = repository.create_git_release("v2.0-rc", "Two", "", prerelease=True)
    session.expect("release created", "release published", "push", "create")
    assert {(tag.name, tag.commit.sha) for tag in repository.get_tags()} == {
        ("v1.0", sha),
        ("v2.0-rc", sha),
    }
    assert repository.get_latest_release().id == repository.get_release("v1.0").id == draft.id
    second.delete_release()
    session.expect("release deleted")


def following(session, acme):
    grace, repository = session.grace.get_user(), session.grace.get_repo("acme/site")
    grace.add_to_starred(repository)
    grace.add_to_starred(repository)
    session.expect("star created", "watch started")
    assert grace.has_in_starred(repository)
    assert [each.login for each in repository.get_stargazers()] == ["grace"]
    grace.remove_from_starred(repository)
    session.expect("star deleted")
    grace.add_to_watched(repository)
    session.expect("subscription created")
    assert [each.login for each in repository.get_subscribers()] == ["ada", "grace"]
    grace.remove_from_watched(repository)
    session.expect("subscription deleted")


def notifications(session, acme):
    grace = session.grace.get_user()
    [thread] = grace.get_notifications()
    assert (thread.reason, thread.repository.full_name) == ("assign", "acme/site")
    assert thread.get_issue().title == "Very broken"
    thread.mark_as_read()
    assert (list(grace.get_notifications()), len(list(grace.get_notifications(all=True)))) == (
        [],
        1,
    )


def moving(session, acme):
    fork = session.grace.get_repo("acme/site").create_fork()
    assert session.expect("fork").json["forkee"]["full_name"] == fork.full_name == "grace/site"
    assert (fork.private, fork.parent.full_name) == (True, "acme/site")

    heirs = session.organization("heirs")
    acme.get_repo("site").transfer_ownership("heirs")
    transferred = session.expect("repository transferred")
    assert transferred.path == "/heirs"
    assert transferred.json["changes"]["owner"]["from"]["organization"]["login"] == "acme"
    assert heirs.get_repo("site").get_issues().totalCount == 5
    assert session.grace.get_repo("grace/site").parent is None  # She may no longer see it.

    heirs.get_repo("site").delete()
    assert session.expect("repository deleted").json["repository"]["full_name"] == "heirs/site"
    assert session.grace.get_repo("grace/site").fork


def pull_requests(session, acme):
    upstream = session.grace.get_repo("grace/site").create_fork("acme", name="tools")
    session.expect("repository created")
    session.ada.get_user().add_to_watched(session.ada.get_repo("acme/tools"))
    session.expect("subscription created")
    upstream.create_fork()
    session.expect("fork")

    clone = session.clone("grace", "grace/tools")
    clone.commit("kettle.py", b"leaks = None\n")
    clone.push("mend")
    pull = upstream.create_pull("main", "grace:mend", title="Mend", draft=True)
    session.expect("pull_request opened")
    for draft, action in [
        (False, "ready_for_review"),
        (True, "converted_to_draft"),
        (False, "ready_for_review"),
    ]:
        session.grace.requester.requestJsonAndCheck("PATCH", pull.url, input={"draft": draft})
        session.expect(f"pull_request {action}")
    pull.create_review_request(["ada"])
    session.expect("pull_request review_requested")
    pull.delete_review_request(["ada"])
    session.expect("pull_request review_request_removed")

    reviewed = session.ada.get_repo("acme/tools").get_pull(pull.number)
    [commit] = reviewed.get_commits()
    assert [(file.filename, file.additions) for file in reviewed.get_files()] == [("kettle.py", 1)]
    reviewed.create_review_comment("None?", commit, "kettle.py", line=1)
    session.expect("pull_request_review_comment created")
    reviewed.create_review(commit, "Not yet.", "REQUEST_CHANGES")
    session.expect("pull_request_review submitted")

    head = clone.commit("kettle.py", b"leaks = False\n")
    clone.push("mend")
    moved = session.expect("pull_request synchronize").json
    assert (moved["before"], moved["after"]) == (commit.sha, head)
    merge = reviewed.merge(sha=head)
    assert session.expect("pull_request closed", "push").json["pull_request"]["merged"]
    clone.git("fetch", remote(session.site, "acme/tools", session.tokens["grace"]), "main")
    assert clone.git("rev-parse", "FETCH_HEAD", "FETCH_HEAD^2").split() == [merge.sha, head]
