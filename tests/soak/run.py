"""The course of one soak: start, disrupt while writing, drain, stop, check."""

import random
import time
from collections import Counter
from contextlib import ExitStack
from dataclasses import dataclass

from django.db import connections

from forge.local.postgres import SERVING_LOGIN
from outbox.models import UNFINISHED, OutboxEvent, OutboxJob
from tenancy.maintenance import maintenance
from tests.lab.models import Note, Org
from tests.soak import ledger, mischief
from tests.soak.checks import find_faults
from tests.soak.disruptions import DISRUPTIONS, plan
from tests.soak.workers import Service
from tests.soak.writer import SHARED_ROWS
from tests.support.basics import wait_until
from tests.support.processes import LEASE, Processes
from tests.support.proxy import CuttingProxy
from tests.support.replication import Pair

WORKERS, WRITERS = 3, 2
NO_PROGRESS_FOR = 120
WRITE = """
import django; django.setup()
from tests.soak.writer import write_until_told; write_until_told({}, {}, {})
"""


@dataclass
class Soak:
    pair: Pair
    processes: Processes
    seed: int
    changes: int
    disruptions: int
    workspaces: int
    rate: int

    def run(self):
        """Return the faults that were found, by kind."""
        self.chance, self.done = random.Random(self.seed), Counter()
        with ExitStack() as stack:
            self._start(stack)
            self._disrupt()
            self._stop_writers()
            self._drain()
            self._stop_workers()
        faults = find_faults(self.done)
        if exits := [fault for worker in self.workers for fault in worker.faults]:
            faults["workers that ended wrongly"] = exits
        return faults

    def any_worker(self):
        """Return one that is at work, since disrupting any other would prove little."""
        return self.chance.choice(self.wait(lambda: [w for w in self.workers if w.is_serving]))

    def wait(self, condition, timeout=NO_PROGRESS_FOR):
        def tend_and_ask():
            for worker in self.workers:
                worker.tend()
            return condition()

        return wait_until(tend_and_ask, timeout)

    def pause(self, seconds):
        until = time.monotonic() + seconds
        self.wait(lambda: time.monotonic() > until)

    def written(self):
        with maintenance("the soak counts"):
            return Note.objects.count()

    def _start(self, stack):
        orgs = {*range(1, self.workspaces + 1), *SHARED_ROWS}
        Org.objects.bulk_create(Org(pk=pk) for pk in orgs)
        # One for the writers, which is never stalled, and one for each worker.
        self.proxies = [
            stack.enter_context(CuttingProxy(self.pair.port)) for _ in range(WORKERS + 1)
        ]
        self.workers = [Service(self.processes, each, _through(each)) for each in self.proxies[1:]]
        for worker in self.workers:
            stack.callback(worker.kill)
        self.writers = [self._start_writer(number) for number in range(WRITERS)]
        self.wait(lambda: all(worker.is_serving for worker in self.workers))

    def _start_writer(self, number):
        script = WRITE.format(self.seed * 10 + number, self.workspaces, self.rate / WRITERS)
        return self.processes.start(["-c", script], {"DATABASES": _through(self.proxies[0])})

    def _disrupt(self):
        for number, name in enumerate(plan(self.chance, self.disruptions)):
            # Spread over the writing, so that each one meets work in progress.
            self._wait_for_changes(
                max(self.changes * number / self.disruptions, self.written() + 1)
            )
            self.pause(self.chance.uniform(0.1, 0.8))
            ledger.add("disruptions", f"{time.strftime('%X')} {name}")
            DISRUPTIONS[name](self)
            self.done[name] += 1
        self.pause(2 * LEASE)  # The last ones meet writers too.
        self._wait_for_changes(self.changes)

    def _wait_for_changes(self, target):
        assert self._await_zero(lambda: max(0, target - self.written())), "The writers are stuck."

    def _stop_writers(self):
        ledger.add(ledger.ENOUGH, "")
        self.wait(lambda: not any(writer.is_running for writer in self.writers))
        for writer in self.writers:
            assert writer.wait() == 0, writer.log

    def _drain(self):
        """A worker that is still frozen could yet do harm. Stuck rows are left to the checks."""
        self._await_zero(_unfinished)
        self.wait(lambda: all(worker.is_serving for worker in self.workers))
        self.pause(0.1)

    def _stop_workers(self):
        for worker in self.workers:
            worker.ask_to_stop()
        for worker in self.workers:
            worker.wait_for_exit()

    def _await_zero(self, remaining):
        """Return whether it got there. It may take long, so long as it keeps falling."""
        least, fell_at = remaining(), time.monotonic()
        while least and time.monotonic() - fell_at < NO_PROGRESS_FOR:
            mischief.hurry_retries()
            self.pause(0.25)
            if (left := remaining()) < least:
                least, fell_at = left, time.monotonic()
        return not least


def _unfinished():
    with maintenance("the soak looks"):
        return sum(m.objects.filter(state__in=UNFINISHED).count() for m in (OutboxEvent, OutboxJob))


def _through(proxy):
    login = {"USER": SERVING_LOGIN, "PORT": proxy.port}
    return {"default": connections["default"].settings_dict | login}
