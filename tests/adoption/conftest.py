"""`make test-wheel`: the built package, in clean environments outside the checkout."""

import os
import shutil
import subprocess
import sys
from uuid import uuid4

import pytest

from forge.local.postgres import NAME
from tests.support.databases import tcp_settings, url_of
from tests.support.processes import ROOT

CONSTRAINTS = ["--constraint", ROOT / "constraints.txt"]


class Environment:
    def __init__(self, folder, *requirements):
        self.folder = folder
        subprocess.run([sys.executable, "-m", "venv", folder / "venv"], check=True)
        self.python("-m", "pip", "install", "--quiet", *CONSTRAINTS, *requirements)

    def python(self, *arguments, **options):
        return self.run("python", *arguments, **options)

    def run(self, *command, cwd=None, status=0, **variables):
        """Return what it printed, having checked its exit status."""
        ours = ("DJANGO_SETTINGS_MODULE", "DATA_DIR", "SECRET_KEY", "PYTHONPATH")
        env = {name: value for name, value in os.environ.items() if name not in ours}
        env |= {"PATH": f"{self.folder}/venv/bin:{env['PATH']}", **variables}
        how = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT, "text": True, "timeout": 300}
        done = subprocess.run(command, cwd=cwd or self.folder, env=env, **how)
        assert done.returncode == status, done.stdout
        return done.stdout


@pytest.fixture(scope="session")
def wheel(tmp_path_factory):
    folder = tmp_path_factory.mktemp("dist")
    build = ["wheel", "--quiet", "--no-deps", "--wheel-dir", folder, ROOT]
    subprocess.run([sys.executable, "-m", "pip", *build], check=True)
    return next(folder.glob("*.whl"))


@pytest.fixture(scope="session")
def installed(wheel, tmp_path_factory):
    """The wheel and what it requires, and nothing else."""
    return Environment(tmp_path_factory.mktemp("installed"), wheel)


@pytest.fixture(scope="session")
def with_tools(wheel, tmp_path_factory):
    tools = ["mypy", "django-stubs", "types-requests", "pytest-django"]
    return Environment(tmp_path_factory.mktemp("with_tools"), wheel, *tools)


@pytest.fixture
def example(tmp_path):
    return shutil.copytree(ROOT / "example", tmp_path / "example")


@pytest.fixture
def new_database(cluster):
    """Returns the URL of an empty one."""

    def create():
        name = f"host_{uuid4().hex}"
        with cluster.connect() as admin:
            admin.execute(f"CREATE DATABASE {name}")
        return url_of(tcp_settings(cluster) | {"USER": NAME, "NAME": name})

    return create
