"""`manage.py up`: the database, the web server and the worker, until Ctrl-C."""

import re
import shutil
import signal
import socket
import subprocess
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress

from django.conf import settings

from forge.local.children import STOP_TIMEOUT, Child
from forge.local.database import database, migrate
from forge.local.demo import Demo
from forge.local.errors import CannotRun
from forge.local.locks import try_lock
from forge.local.receiver import Receiver
from forge.site.environment import variable

OLDEST_GIT = (2, 38)  # For `merge-tree --write-tree`.


def up(*, port: int, check: bool) -> None:
    with suppress(KeyboardInterrupt), ExitStack() as stack:
        _require_git()
        children_lock = stack.enter_context(_sole_use_of_data_dir())
        listener = stack.enter_context(_listen_on(port))
        cluster = stack.enter_context(database())
        for number in (signal.SIGINT, signal.SIGTERM):  # A shell's `&` leaves SIGINT ignored.
            signal.signal(number, signal.default_int_handler)
        migrate()

        address = f"http://127.0.0.1:{listener.getsockname()[1]}"
        receiver = stack.enter_context(Receiver())
        if not variable("SITE_URL"):
            settings.SITE_URL = address
        settings.WEBHOOKS_ALLOWED_NETWORKS = [*settings.WEBHOOKS_ALLOWED_NETWORKS, receiver.network]
        demo = Demo(address, receiver)
        children = _start_children(stack, listener, children_lock)

        if check or demo.is_first_run:
            demo.play(while_waiting=lambda: _keep_running(children))
        if check:
            print("Everything arrived.")
            return
        print(demo.welcome(), flush=True)
        while True:
            _keep_running(children)
            if cluster:
                cluster.keep_running()
            time.sleep(1)
    if check:
        raise CannotRun("The check was interrupted.")


def _require_git() -> None:
    banner = subprocess.check_output(["git", "--version"], text=True) if shutil.which("git") else ""
    if tuple(map(int, re.findall(r"\d+", banner)[:2])) < OLDEST_GIT:
        raise CannotRun("git {}.{} or later is not installed.".format(*OLDEST_GIT))


def _start_children(stack: ExitStack, listener: socket.socket, lock: int) -> list[Child]:
    env = {
        "DATA_DIR": str(settings.DATA_DIR),
        "SITE_URL": settings.SITE_URL,
        "WEBHOOKS_ALLOWED_NETWORKS": ",".join(settings.WEBHOOKS_ALLOWED_NETWORKS),
    }
    web = ["gunicorn", "forge.site.wsgi", f"--bind=fd://{listener.fileno()}", "--workers=2"]
    web += ["--threads=4", "--graceful-timeout=3", "--log-level=warning", "--no-control-socket"]
    worker = ["forge", "drain_outbox", "--verbosity=0", "--grace=10"]
    children = []
    for name, command, fds in [("web server", web, [listener.fileno()]), ("worker", worker, [])]:
        children.append(Child(name, command, env, [*fds, lock]))
        stack.callback(children[-1].stop)
    return children


def _keep_running(children: list[Child]) -> None:
    for child in children:
        child.keep_running()


@contextmanager
def _sole_use_of_data_dir() -> Iterator[int]:
    """Yield a lock for the children to inherit. After a kill -9, the next run waits on it."""
    with (
        (settings.DATA_DIR / "up.lock").open("w") as own,
        (settings.DATA_DIR / "up.children.lock").open("w") as children,
    ):
        if not try_lock(own):
            raise CannotRun(f"`up` is already running with DATA_DIR {settings.DATA_DIR}.")
        until = time.monotonic() + STOP_TIMEOUT
        while not try_lock(children):
            if time.monotonic() > until:
                raise CannotRun("An earlier run's processes are still stopping. Try again shortly.")
            time.sleep(0.1)
        yield children.fileno()


def _listen_on(port: int) -> socket.socket:
    try:
        return socket.create_server(("127.0.0.1", port))
    except (OSError, OverflowError) as error:
        reason = str(error).partition("] ")[2].partition(" (")[0] or "No such port"
        fix = "Choose another with `--port N`, or `make run PORT=N`."
        raise CannotRun(f"Cannot use port {port}: {reason}. {fix}") from None
