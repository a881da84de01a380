import shutil
import subprocess
from zipfile import ZipFile

from tests.adoption.conftest import Environment
from tests.support.processes import ROOT

PACKAGES = ["forge", "notifications", "outbox", "tenancy", "webhooks"]


def files_of_the_project(*folders):
    listing = ["git", "ls-files", "--cached", "--others", "--exclude-standard", *folders]
    names = subprocess.check_output(listing, cwd=ROOT, text=True).splitlines()
    return {name for name in names if (ROOT / name).exists()}


def test_the_wheel_holds_the_five_packages_whole_and_nothing_else(wheel):
    packed = {name for name in ZipFile(wheel).namelist() if ".dist-info/" not in name}
    assert packed == files_of_the_project(*PACKAGES)
    assert {f"{package}/py.typed" for package in PACKAGES} <= packed


def test_the_forge_runs_from_the_wheel(installed):
    assert "Everything arrived" in installed.python("-m", "forge", "up", "--check", "--port=0")


def test_the_forge_runs_from_a_git_url(tmp_path):
    source = tmp_path / "source"
    for name in files_of_the_project():
        (source / name).parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(ROOT / name, source / name)
    identity = ["-c", "user.name=Tester", "-c", "user.email=tester@example.test"]
    for arguments in (["init"], ["add", "."], [*identity, "commit", "-m", "All of it"]):
        subprocess.run(["git", *arguments], cwd=source, check=True, capture_output=True)

    environment = Environment(tmp_path, f"git+{source.as_uri()}")
    assert "Everything arrived" in environment.python("-m", "forge", "up", "--check", "--port=0")
