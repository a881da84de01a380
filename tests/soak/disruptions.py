"""What is done to the workers and to PostgreSQL. Most return at once, so their effects overlap."""

import signal
from time import monotonic

from django.db import connection

from forge.local.postgres import SERVING_LOGIN
from tests.soak import mischief
from tests.soak.workers import is_frozen, send_signal
from tests.support.basics import sql
from tests.support.processes import LEASE


def kill(soak):
    soak.any_worker().kill_and_start()


def restart(soak):
    soak.any_worker().ask_to_stop()


def freeze(soak):
    worker = soak.any_worker()
    worker.frozen_until = monotonic() + soak.chance.uniform(0, 3 * LEASE)
    worker.process.signal_all(signal.SIGSTOP)


def freeze_before_call(soak):
    """Others rescue and run the event meanwhile, so only the fence stops a second write."""
    worker = soak.any_worker()
    children, until = worker.children("event"), monotonic() + 2 * LEASE
    worker.frozen_until = until
    for child in children:
        send_signal(child, signal.SIGUSR1)
    soak.wait(lambda: any(map(is_frozen, children)) or monotonic() > until)
    worker.frozen_until = monotonic() + 3 * LEASE
    worker.process.signal_all(signal.SIGSTOP)
    soak.pause(2 * LEASE)


def kill_child(soak):
    """Never an isolated one: a row that is alone in a process that dies is rightly blamed."""
    _signal_a_child(soak, soak.any_worker(), signal.SIGKILL)


def freeze_child(soak):
    worker = soak.any_worker()
    worker.frozen_until = monotonic() + soak.chance.uniform(LEASE, 3 * LEASE)
    _signal_a_child(soak, worker, signal.SIGSTOP)


def stall(soak):
    """The open connections of one worker, or of several, carry nothing more."""
    serving = soak.any_worker()
    for worker in soak.workers:
        if worker is serving or soak.chance.random() < 0.3:
            worker.proxy.stall()


def read_only(soak):
    """A connection that is opened during the spell stays read-only after it."""
    sql(f"ALTER ROLE {SERVING_LOGIN} SET default_transaction_read_only = on")
    sql(
        "SELECT pg_terminate_backend(pid) FROM pg_stat_activity WHERE usename = %s", [SERVING_LOGIN]
    )
    soak.pause(soak.chance.uniform(LEASE / 2, 2 * LEASE))
    sql(f"ALTER ROLE {SERVING_LOGIN} RESET default_transaction_read_only")


def crash(soak):
    connection.close()
    soak.pair.primary.stop("immediate")
    soak.pause(soak.chance.uniform(0, LEASE))
    soak.pair.primary.start()
    soak.pair.wait_for_replica()


def promote(soak):
    """The replica is cut off first, so that it lacks commits which the workers have made."""
    connection.close()
    soak.pair.cut_replica_off()
    soak.pause(soak.chance.uniform(0.2, 1))
    soak.pair.promote()
    connection.settings_dict["PORT"] = soak.pair.port
    for proxy in soak.proxies:
        proxy.target_port = soak.pair.port
    soak.pair.add_replica()


def _signal_a_child(soak, worker, number):
    if children := worker.children("event", "job"):
        send_signal(soak.chance.choice(children), number)


def _bad_tenant(kind):
    return lambda soak: mischief.send(kind, soak.done[kind])


OF_WORKERS = [kill, restart, freeze, freeze_before_call, kill_child, freeze_child]
OF_THE_DATABASE = [stall, read_only, crash, promote]
DISRUPTIONS = {each.__name__: each for each in OF_WORKERS + OF_THE_DATABASE}
DISRUPTIONS |= {kind: _bad_tenant(kind) for kind in mischief.WORK}


def plan(chance, count):
    """Return the names of `count` disruptions. Every kind comes once before any comes again."""
    names = []
    while len(names) < count:
        names += chance.sample(list(DISRUPTIONS), len(DISRUPTIONS))
    return names[:count]
