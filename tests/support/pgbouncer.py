import os
import socket
import subprocess
import tempfile
from contextlib import contextmanager
from pathlib import Path

from forge.local.postgres import SERVING_LOGIN
from tests.support.basics import free_port, require_program, wait_until

CONFIG = """
[databases]
* = host=127.0.0.1 port={PORT}

[pgbouncer]
listen_addr = 127.0.0.1
listen_port = {listen_port}
unix_socket_dir =
auth_type = scram-sha-256
auth_file = {folder}/users
admin_users = {USER}
pool_mode = transaction
default_pool_size = {pool_size}
server_reset_query =
"""


@contextmanager
def pgbouncer(database, pool_size):
    """Yield the port of a PgBouncer in transaction mode, which cleans up after nobody."""
    program, port = require_program("pgbouncer"), free_port()
    user = "nobody" if os.geteuid() == 0 else None
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        folder.chmod(0o755 if user else 0o700)
        users = [
            f'"{login}" "{database["PASSWORD"]}"\n' for login in (database["USER"], SERVING_LOGIN)
        ]
        (folder / "users").write_text("".join(users))
        config = CONFIG.format(**database, listen_port=port, folder=folder, pool_size=pool_size)
        (folder / "pgbouncer.ini").write_text(config)
        command = [program, "--quiet", folder / "pgbouncer.ini"]
        with subprocess.Popen(command, user=user) as process:
            try:
                wait_until(lambda: _is_open(port))
                yield port
            finally:
                process.kill()


def _is_open(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0
