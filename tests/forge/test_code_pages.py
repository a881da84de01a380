import pytest

from tests.support.api import Api
from tests.support.git import push_files


@pytest.fixture
def get(team, client):
    client.force_login(team.member)
    return lambda path="": client.get(f"/{team.repository}{path}")


def test_an_empty_repository_shows_how_to_push(team, get):
    assert f"/{team.repository}.git" in get().text


def test_files_and_their_names_stay_text(team, get):
    files = {
        "README.md": "# Hi <script>",
        "--help": "dashes",
        "d/<b>é.html": "<script>",
        "\udce9": "?",
    }
    sha = push_files(team.owner, team.repository, files)
    for path in ("", "/tree/main/d", "/tree/main/d/<b>é.html", f"/commit/{sha}"):
        page = get(path)
        assert (page.status_code, "<script>" in page.text, "<b>é" in page.text) == (
            200,
            False,
            False,
        )
    assert "<h1>Hi" in get().text
    assert "dashes" in get("/tree/main/--help").text
    raw = get("/raw/main/d/<b>é.html")
    assert (raw.getvalue(), "html" in raw["Content-Type"]) == (b"<script>", False)


def test_paths_that_climb_and_refs_that_look_like_options_are_not_found(team, get):
    push_files(team.owner, team.repository, {"a": "1"})
    for tail in (
        "main/../config",
        "main/%2e%2e/%2e%2e/x",
        "--all",
        "main/%00",
        "main/%ff",
        "main~1",
    ):
        for kind in ("tree", "raw", "commits", "commit"):
            assert get(f"/{kind}/{tail}").status_code in (400, 404), (kind, tail)


def test_binary_and_very_large_files_get_a_notice(team, get):
    sha = push_files(team.owner, team.repository, {"binary": "\0\1", "large": "line\n" * 200_000})
    for path, notice in [
        ("/tree/main/binary", "binary"),
        ("/tree/main/large", "very large"),
        (f"/commit/{sha}", "too large"),
    ]:
        page = get(path).text
        assert (notice in page.partition("<main")[2], len(page) < 20_000) == (True, True), path


def test_the_apis_patch_is_gits_own_to_the_byte(team):
    sha = push_files(team.owner, team.repository, {"a.txt": f"one\r\n{'x' * 2000}"})
    [file] = Api(team.owner).get(f"{team.repo_path}/commits/{sha}").json()["files"]
    ending = "\\ No newline at end of file"
    assert file["patch"] == f"@@ -0,0 +1,2 @@\n+one\r\n+{'x' * 2000}\n{ending}"
