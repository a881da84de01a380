import random
import signal
import time
from collections import Counter
from dataclasses import dataclass

from django.db import connection

from outbox.models import UNFINISHED, OutboxEvent, OutboxJob
from tenancy.maintenance import maintenance
from tests.lab.models import Note, Org, Trace
from tests.support.basics import everywhere, wait_until
from tests.support.processes import LEASE


@dataclass
class Soak:
    cluster: object
    processes: object
    seed: int
    changes: int
    disruptions: int
    crashes: int
    workspaces: int = 500
    fence: bool = True

    def run(self):
        """Return the faults that were found, by kind."""
        self.chance = random.Random(self.seed)
        self.done = Counter()
        Org.objects.bulk_create(Org(pk=n + 1) for n in range(self.workspaces))
        self.workers = [self.start_worker() for _ in range(3)]
        self.frozen_until = {}
        writers = [self.start_writer(n) for n in range(2)]

        plan = ["crash"] * self.crashes
        plan += self.chance.choices(["kill", "freeze", "restart"], k=self.disruptions)
        self.chance.shuffle(plan)
        for number, disruption in enumerate(plan):
            # Spread over the writing, so that each one meets work in progress.
            target = self.changes * number / len(plan)
            wait_until(lambda: self.tend() or self.written() >= target, 300)  # noqa: B023
            self.pause(self.chance.uniform(0.1, 0.8))
            getattr(self, disruption)(self.chance.randrange(3))
            self.done[disruption] += 1

        wait_until(lambda: self.tend() or not any(each.is_running for each in writers), 1800)
        assert [writer.wait() for writer in writers] == [0, 0]
        wait_until(lambda: self.tend() or (not self.frozen_until and self.is_drained()), 1800)
        for worker in self.workers:
            worker.kill()
        return find_faults()

    def start_worker(self):
        env = {"NO_FENCE": "" if self.fence else "1"}
        return self.processes.worker(module="tests.soak.worker", env=env)

    def start_writer(self, number):
        arguments = map(str, [self.seed * 10 + number, self.changes // 2, self.workspaces])
        return self.processes.start(["-m", "tests.soak.writer", *arguments], {})

    def kill(self, index):
        self.frozen_until.pop(self.workers[index], None)
        self.workers[index].kill()
        self.workers[index] = self.start_worker()

    def restart(self, index):
        self.workers[index].signal(signal.SIGTERM)

    def freeze(self, index):
        self.workers[index].signal(self.chance.choice([signal.SIGSTOP, signal.SIGUSR1]))
        self.frozen_until[self.workers[index]] = time.monotonic() + self.chance.uniform(
            0, 3 * LEASE
        )

    def crash(self, _):
        connection.close()
        self.cluster.stop("immediate")
        try:
            self.pause(self.chance.uniform(0, LEASE))
        finally:
            self.cluster.start()

    def tend(self):
        """Thaw frozen workers and, like systemd, start again those that have exited."""
        self.frozen_until = {w: t for w, t in self.frozen_until.items() if t > time.monotonic()}
        for worker in self.workers:
            if worker not in self.frozen_until:
                worker.signal(signal.SIGCONT)
        self.workers = [each if each.is_running else self.start_worker() for each in self.workers]
        time.sleep(0.05)

    def pause(self, seconds):
        until = time.monotonic() + seconds
        wait_until(lambda: self.tend() or time.monotonic() > until)

    def written(self):
        with maintenance("the soak counts"):
            return Note.objects.count()

    def is_drained(self):
        with maintenance("the soak looks"):
            waiting = (m.objects.filter(state__in=UNFINISHED) for m in (OutboxEvent, OutboxJob))
            return not any(rows.exists() for rows in waiting)


def find_faults():
    """Check everything against the notes, which are what was really committed."""
    notes = Counter((str(org), pk) for org, pk in everywhere(Note.objects.values_list("org", "pk")))

    def found(queryset, number):
        return Counter(everywhere(queryset.values_list("workspace", number)))

    events = found(OutboxEvent.objects, "payload__note_id")
    job_runs = found(Trace.objects.filter(by="job"), "number")
    faults = {
        "events lost": notes - events,
        "events invented": events - notes,
        "jobs never run": notes - job_runs,
        "jobs invented": set(job_runs) - set(notes),
    }
    for consumer in ("each", "all"):
        writes = found(Trace.objects.filter(by=consumer), "number")
        faults[f"writes missing ({consumer})"] = notes - writes
        faults[f"writes repeated ({consumer})"] = writes - notes
    for model in (OutboxEvent, OutboxJob):
        faults[f"{model._meta.verbose_name}s set aside"] = everywhere(
            model.objects.filter(state="set_aside")
        )
    return {kind: len(rows) for kind, rows in faults.items() if rows}
