"""Commits made on the server's side, and the real git client."""

import subprocess

from forge.git import storage
from forge.git.program import ENVIRONMENT
from forge.repos.pushes import moving_refs


def push_files(actor, repository, files, branch="main"):
    """Commit them on the branch, which starts from main if it is new. Returns the commit."""
    with moving_refs(actor=actor, repository=repository) as git:
        refs, ref = storage.read_refs(git), f"refs/heads/{branch}"
        script = f"commit {ref}\ncommitter T <t@example.test> 1700000000 +0000\ndata 6\nChange\n"
        if parent := refs.get(ref) or refs.get("refs/heads/main"):
            script += f"from {parent}\n"
        for path, text in files.items():
            size = len(text.encode(errors="surrogateescape"))
            script += f"M 644 inline {path}\ndata {size}\n{text}\n"
        git.run("fast-import", "--quiet", stdin=script.encode(errors="surrogateescape"))
        return storage.read_refs(git)[ref]


def remote(site, repository, token=None):
    return f"{site.replace('//', f'//me:{token}@') if token else site}/{repository}.git"


class Clone:
    def __init__(self, url, folder):
        self.folder = folder
        folder.mkdir()
        self.git("-c", "init.defaultBranch=main", "clone", url, ".")

    def git(self, *arguments):
        """Return its output. A failure raises GitFailed, with what it printed."""
        identity = ["-c", "user.name=Tester", "-c", "user.email=tester@example.test"]
        done = subprocess.run(
            ["git", *identity, *arguments],
            cwd=self.folder,
            env={**ENVIRONMENT, "GIT_TERMINAL_PROMPT": "0"},
            capture_output=True,
            errors="replace",
            timeout=60,
        )
        if done.returncode:
            raise GitFailed(done.stderr)
        return done.stdout.strip()

    def commit(self, name, content):
        (self.folder / name).write_bytes(content)
        self.git("add", "--all")
        self.git("commit", "-m", f"Write {name}")
        return self.git("rev-parse", "HEAD")

    def push(self, branch="main", *options):
        self.git("push", *options, "origin", f"HEAD:refs/heads/{branch}")


class GitFailed(Exception):
    pass
