"""Gitea on the same PostgreSQL, offline, with its default queues."""

import os
from contextlib import contextmanager
from pathlib import Path
from subprocess import DEVNULL, check_output
from tempfile import TemporaryDirectory

from benchmarks.contenders import PROGRAMS
from benchmarks.harness import NAME, started

CONFIG = """
[server]
HTTP_ADDR = 127.0.0.1
HTTP_PORT = {port}
OFFLINE_MODE = true
DISABLE_SSH = true
[database]
DB_TYPE = postgres
HOST = {host}
NAME = {database}
USER = {user}
[security]
INSTALL_LOCK = true
[webhook]
ALLOWED_HOST_LIST = loopback
[cron.update_checker]
ENABLED = false
[log]
LEVEL = error
"""


@contextmanager
def gitea(server, database, port):
    """Yield its API's address and a token. It refuses root, so it runs as PostgreSQL's user."""
    owner = server.cluster.folder.stat()
    with TemporaryDirectory(prefix="forge-bench-") as folder:
        config = Path(folder, "app.ini")
        config.write_text(CONFIG.format(port=port, host=server.host, database=database, user=NAME))
        for path in (folder, config):
            os.chown(path, owner.st_uid, owner.st_gid)
        env = {"HOME": folder, "PATH": f"{PROGRAMS}:{os.environ['PATH']}"}
        how = {"env": env, "cwd": folder, "user": owner.st_uid}
        program = [PROGRAMS / "gitea", "--work-path", folder, "--config", config]

        check_output([*program, "migrate"], **how)
        user = ["--username=ada", "--email=ada@example.com", "--random-password", "--access-token"]
        said = check_output([*program, "admin", "user", "create", *user], text=True, **how)
        [token] = [line.split()[-1] for line in said.splitlines() if "token" in line]
        with started([*program, "web"], stdout=DEVNULL, **how):
            yield f"http://127.0.0.1:{port}/api/v1", token
