import pytest
from playwright.sync_api import expect

from forge.git import storage
from forge.repos.lookups import repository_anywhere
from forge.repos.models import Repository
from forge.repos.pushes import moving_refs
from tests.factories import UserFactory
from tests.support.api import Api
from tests.support.git import push_files
from tests.support.queue import change_rows, drain


@pytest.fixture
def head(team):
    push_files(team.owner, team.repository, {"kettle.py": "leaks = True\n"})
    return push_files(team.member, team.repository, {"kettle.py": "leaks = False\n"}, "mend")


@pytest.fixture
def path(team, head):
    pull = Api(team.member).post(f"{team.repo_path}/pulls", title="Mend", head="mend", base="main")
    return f"{team.repo_path}/pulls/{pull.json()['number']}"


def refusal(team, path, **body):
    answer = Api(team.owner).put(f"{path}/merge", **body)
    return answer.status_code, answer.json()["message"]


def test_a_conflict_is_not_merged(team, path):
    push_files(team.owner, team.repository, {"kettle.py": "leaks = None\n"})
    assert refusal(team, path) == (405, "It conflicts with main. Resolve that and push.")
    assert Api(team.owner).get(path).json()["mergeable"] is False


def test_a_draft_is_not_merged(team, path):
    Api(team.member).patch(path, draft=True)
    assert refusal(team, path) == (405, "It is still a draft.")


def test_a_head_that_has_moved_is_not_merged(team, path, head):
    moved = push_files(team.member, team.repository, {"more": "1"}, "mend")
    assert refusal(team, path)[0] == 409  # Even before the worker has seen the push.
    drain()
    assert refusal(team, path, sha=head)[0] == 409
    assert Api(team.owner).put(f"{path}/merge", sha=moved).json()["merged"]
    assert refusal(team, path) == (405, "It is already merged.")


def test_a_fork_of_a_private_repository_cannot_be_made_public(team):
    member = Api(team.member)
    fork = member.post(f"{team.repo_path}/forks").json()
    first = f"/repos/{fork['full_name']}"
    assert member.patch(first, private=False).status_code == 422
    second = member.post(f"{first}/forks", name="second").json()
    member.delete(first)
    assert member.patch(f"/repos/{second['full_name']}", private=False).status_code == 422


@pytest.mark.parametrize("all_of_it", [True, False])
def test_a_push_to_the_base_merges_it_only_if_it_holds_the_newest_head(team, path, head, all_of_it):
    drain()
    newest = push_files(team.member, team.repository, {"more": "1"}, "mend")
    with moving_refs(actor=team.owner, repository=team.repository) as git:
        storage.move_ref(git, "refs/heads/main", newest if all_of_it else head)
    drain()
    pull = Api(team.owner).get(path).json()
    assert (pull["merged"], pull["head"]["sha"]) == (all_of_it, newest)


def test_it_is_not_reopened_beside_another_for_the_same_branch(team, path):
    api = Api(team.member)
    api.patch(path, state="closed")
    api.post(f"{team.repo_path}/pulls", title="Again", head="mend", base="main")
    assert "already open" in api.patch(path, state="open").text


@pytest.mark.parametrize("parent_too", [False, True])
def test_a_fork_that_is_made_private_stops_feeding_its_pull_request(team, head, parent_too):
    change_rows(Repository, private=False)
    outsider = UserFactory()
    api = Api(outsider)
    forked = api.post(f"{team.repo_path}/forks").json()
    asked = {"title": "Mend", "head": f"{outsider}:mend", "base": "main"}
    number = api.post(f"{team.repo_path}/pulls", **asked).json()["number"]
    api.patch(f"/repos/{forked['full_name']}", private=True)
    assert "is private" in api.post(f"{team.repo_path}/pulls", **asked).text
    owner = Api(team.owner)
    owner.patch(team.repo_path, private=parent_too)
    push_files(outsider, repository_anywhere(forked["id"]), {"secret": "1"}, "mend")
    drain()
    assert owner.get(f"{team.repo_path}/pulls/{number}").json()["head"]["sha"] == head


def test_a_fork_cannot_follow_its_private_parent(team, head):
    api = Api(team.member)
    fork = api.post(f"{team.repo_path}/forks").json()["full_name"]
    answer = api.post(f"/repos/{fork}/pulls", title="Sync", head=f"{team.org}:mend", base="main")
    assert "is private" in answer.text


def test_a_pull_requests_life(team, head, browser):
    author, reviewer = browser.page_of(team.member), browser.page_of(team.owner)
    author.goto(f"/{team.repository}/pulls")
    author.get_by_role("link", name="New pull request").click()
    author.get_by_label("From").fill("mend")
    author.get_by_label("Title").fill("Mend the kettle")
    author.get_by_label("Draft").check()
    author.get_by_role("button", name="Open pull request").click()
    expect(author.get_by_role("button", name="Merge")).to_have_count(0)
    author.get_by_role("button", name="Ready for review").click()

    reviewer.goto(author.url)
    reviewer.get_by_role("link", name="Commits and files").click()
    reviewer.get_by_role("link", name="Comment on line 1 of kettle.py").last.click()
    reviewer.get_by_label("Comment").fill("Much drier.")
    reviewer.get_by_role("button", name="Add comment").click()
    expect(reviewer.locator(".diff")).to_contain_text("Much drier.")
    reviewer.get_by_role("link", name="Review", exact=True).click()
    reviewer.get_by_label("Approve").check()
    reviewer.get_by_role("button", name="Submit review").click()
    reviewer.get_by_role("button", name="Merge").click()
    expect(reviewer.get_by_role("heading", level=1)).to_contain_text("Merged")

    author.get_by_role("link", name="Code", exact=True).click()
    author.get_by_role("link", name="kettle.py").click()
    expect(author.get_by_text("leaks = False")).to_be_visible()
