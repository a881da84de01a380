"""A PostgreSQL server in a folder, run from the system's binaries.

It has no TCP port, and its socket lies in the folder, which only its owner can enter.
"""

import fcntl
import os
import pwd
import re
import shutil
import subprocess
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from functools import cached_property
from pathlib import Path
from typing import IO, Any

import psycopg

from forge.local.errors import CannotRun
from forge.local.locks import try_lock

NAME = "forge"  # Of the database, and of the superuser that owns it.
SERVING_LOGIN = "forge_app"  # Owns nothing.
OLDEST_VERSION = 14
LONGEST_SOCKET_FOLDER = 85
INSTALL_FOLDERS = [
    "usr/lib/postgresql/*/bin",
    "usr/pgsql-*/bin",
    "opt/homebrew/opt/postgresql@*/bin",
    "usr/local/opt/postgresql@*/bin",
]


class Cluster:
    def __init__(self, folder: Path, settings: Mapping[str, object] | None = None) -> None:
        self.folder = folder
        self.settings = {"listen_addresses": "", "port": 5432, **(settings or {})}

    def django_config(self) -> dict[str, object]:
        return {
            "ENGINE": "django.db.backends.postgresql",
            "HOST": self._socket_folder,
            "PORT": self.settings["port"],
            "USER": SERVING_LOGIN,
            "NAME": NAME,
        }

    @contextmanager
    def running(self, prepare: Callable[[], None] = lambda: None) -> Iterator[None]:
        """Have the server up for the block.

        Any number of processes may share it. They call `prepare` one at a time, and the last to
        leave stops it.
        """
        with self._lock_file("users") as users:
            try:
                with self._exclusively():
                    fcntl.flock(users, fcntl.LOCK_SH)
                    self.start()
                    self._create_database()
                    prepare()
                yield
            finally:
                with self._exclusively():
                    if try_lock(users):
                        self.stop()
                    fcntl.flock(users, fcntl.LOCK_UN)

    def keep_running(self) -> None:
        with self._exclusively():
            self.start()

    def start(self) -> None:
        if self._accepts_connections():
            return
        if not (self.folder / "PG_VERSION").exists():
            self._initialize()
        self.program("pg_ctl")  # A missing one is the first thing to report.
        owner = _unprivileged_user()
        if self.folder.stat().st_uid != (owner.pw_uid if owner else os.geteuid()):
            raise CannotRun(f"{self.folder} was made by another user. Run this as that user.")
        settings = self.settings | {"unix_socket_directories": "."}
        options = " ".join(f"-c {name}='{value}'" for name, value in settings.items())
        # After a kill -9, the old server's children take a moment to notice and let go.
        for _ in range(20):
            if self._accepts_connections():
                return
            if self._pg_ctl("start", "-o", options, "-l", "{folder}/server.log").returncode:
                time.sleep(0.5)
        log = self.folder / "server.log"
        last_line = log.read_text(errors="replace").strip().rpartition("\n")[2]
        raise CannotRun(f"PostgreSQL did not start. See {log}: {last_line}")

    def stop(self, mode: str = "fast") -> None:
        if (self.folder / "postmaster.pid").exists():
            self._pg_ctl("stop", "-m", mode)

    def connect(self, database: str = "postgres") -> psycopg.Connection[Any]:
        host, port = self._socket_folder, str(self.settings["port"])
        return psycopg.connect(host=host, port=port, user=NAME, dbname=database, autocommit=True)

    def program(self, name: str) -> Path:
        return self._binaries / name

    def _accepts_connections(self) -> bool:
        try:
            self.connect().close()
        except psycopg.OperationalError:
            return False
        return True

    def _create_database(self) -> None:
        with self.connect() as connection:
            existing = connection.execute("SELECT FROM pg_database WHERE datname = %s", [NAME])
            if not existing.rowcount:
                connection.execute(f"CREATE DATABASE {NAME}")

    def _initialize(self) -> None:
        """Build it beside its place, so that an interrupted run leaves nothing half made."""
        new = self.folder.with_name(f"{self.folder.name}.new")
        shutil.rmtree(new, ignore_errors=True)
        new.mkdir(mode=0o700)
        if owner := _unprivileged_user():
            os.chown(new, owner.pw_uid, owner.pw_gid)
        arguments = ["-U", NAME, "-E", "UTF8", "--locale=C", "--auth-host=scram-sha-256"]
        result = self._run(new, "initdb", *arguments, "--auth-local=trust")
        if result.returncode:
            raise CannotRun(f"initdb failed: {' '.join(result.stderr.split())}")
        new.rename(self.folder)

    def _pg_ctl(self, *arguments: str) -> subprocess.CompletedProcess[str]:
        return self._run(self.folder, "pg_ctl", "--wait", "--silent", *arguments)

    def _run(self, folder: Path, program: str, *arguments: str) -> subprocess.CompletedProcess[str]:
        """PostgreSQL refuses to run as root, and another user may be unable to reach the folder.

        It is therefore handed the open folder, by its path under /proc.
        """
        owner = _unprivileged_user()
        handle = os.open(folder, os.O_RDONLY)
        path = f"/proc/self/fd/{handle}" if owner else str(folder)
        try:
            return subprocess.run(
                [
                    self.program(program),
                    "-D",
                    path,
                    *(a.replace("{folder}", path) for a in arguments),
                ],
                cwd="/",
                capture_output=True,
                text=True,
                pass_fds=[handle],
                user=owner.pw_uid if owner else None,
                group=owner.pw_gid if owner else None,
                extra_groups=[] if owner else None,
                start_new_session=True,
            )
        finally:
            os.close(handle)

    @cached_property
    def _socket_folder(self) -> str:
        if len(bytes(self.folder)) <= LONGEST_SOCKET_FOLDER and "," not in str(self.folder):
            return str(self.folder)
        if not Path("/proc/self/fd").exists():
            raise CannotRun(f"{self.folder} cannot hold a socket. Choose a shorter DATA_DIR.")
        # A socket's path holds about 100 bytes, so go through an open handle on its parent.
        return (
            f"/proc/{os.getpid()}/fd/{os.open(self.folder.parent, os.O_RDONLY)}/{self.folder.name}"
        )

    @cached_property
    def _binaries(self) -> Path:
        on_path = shutil.which("pg_ctl")
        folders = [Path(on_path).resolve().parent] if on_path else []
        folders += [found for pattern in INSTALL_FOLDERS for found in Path("/").glob(pattern)]
        versions = {
            _version_in(folder): folder for folder in folders if (folder / "initdb").exists()
        }

        marker = self.folder / "PG_VERSION"
        wanted = int(marker.read_text()) if marker.exists() else max([*versions, OLDEST_VERSION])
        if wanted not in versions:
            later = "" if marker.exists() else " or later"
            raise CannotRun(
                f"PostgreSQL {wanted}{later} is not installed. Install it, or set DATABASE_URL."
            )
        return versions[wanted]

    @contextmanager
    def _exclusively(self) -> Iterator[None]:
        with self._lock_file("control") as control:
            fcntl.flock(control, fcntl.LOCK_EX)
            yield

    def _lock_file(self, name: str) -> IO[str]:
        return self.folder.with_name(f"{self.folder.name}.{name}.lock").open("w")


def _version_in(folder: Path) -> int:
    banner = subprocess.check_output([folder / "pg_ctl", "--version"], text=True)
    return int(re.findall(r"\d+", banner)[0])


def _unprivileged_user() -> pwd.struct_passwd | None:
    if os.geteuid() != 0:
        return None
    try:
        return pwd.getpwnam("postgres")
    except KeyError:
        return pwd.getpwnam("nobody")
