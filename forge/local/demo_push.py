"""The demo's push, made with the real git client."""

import secrets
import subprocess
import tempfile
from base64 import b64encode
from pathlib import Path

from forge.git.program import ENVIRONMENT
from forge.local.errors import CannotRun

README = (
    "# Hello\n\nA place to try the forge. Push to it, open an issue, or merge the pull request.\n"
)


def push_demo_branch(url: str, token: str) -> str:
    """Push a new branch, after a first commit on main if there is none, and return its name."""
    branch = f"hello-{secrets.token_hex(2)}"
    settings = [
        ("user.name", "demo-bot"),
        ("user.email", "demo-bot@localhost"),
        ("http.extraHeader", f"Authorization: Basic {b64encode(f':{token}'.encode()).decode()}"),
        ("http.extraHeader", "X-Forwarded-Proto: https"),  # In place of a TLS proxy.
    ]
    env = {**ENVIRONMENT, "GIT_CONFIG_COUNT": str(len(settings))}
    for number, (key, value) in enumerate(settings):
        env |= {f"GIT_CONFIG_KEY_{number}": key, f"GIT_CONFIG_VALUE_{number}": value}

    with tempfile.TemporaryDirectory() as folder:

        def git(*arguments: str) -> None:
            done = subprocess.run(
                ["git", *arguments], cwd=folder, env=env, capture_output=True, text=True
            )
            if done.returncode:
                raise CannotRun(
                    f"The demo's `git {arguments[0]}` failed: {' '.join(done.stderr.split())}"
                )

        def push_file(name: str, text: str, message: str, to: str) -> None:
            Path(folder, name).write_text(text)
            git("add", name)
            git("commit", "-m", message)
            git("push", "origin", f"HEAD:refs/heads/{to}")

        git("clone", url, ".")
        if not Path(folder, "README.md").exists():
            push_file("README.md", README, "Add a README", "main")
        push_file("hello.py", f'print("Hello from {branch}")\n', "Say hello", branch)
    return branch
