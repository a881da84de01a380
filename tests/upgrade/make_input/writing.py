"""Check that the input has everything and says nothing of this machine, and write it."""

import getpass
import gzip
import io
import json
import os
import re
import subprocess
import sys
import sysconfig
import tarfile
from pathlib import Path

from django.conf import settings
from django.utils import timezone

IN_BOTH_QUEUES = [
    "state = 'ready' AND worker_id IS NULL",
    "state = 'ready' AND worker_id IN (SELECT id FROM outbox_worker WHERE expires_at < now())",
    "state = 'scheduled' AND attempts > 0",
    *(f"state = '{state}'" for state in ("held", "suspect", "processed", "set_aside")),
]
WANTED = {
    "outbox_event": [*IN_BOTH_QUEUES, "state = 'held' AND done <> '[]'", "replayed"],
    "outbox_job": [
        *IN_BOTH_QUEUES,
        "state = 'scheduled' AND attempts = 0",
        "key IS NOT NULL AND processed_at IS NULL GROUP BY name, key HAVING count(*) > 1",
    ],
    "notifications_notification": [f"state = '{state}'" for state in ("unread", "read", "done")],
    "webhooks_endpoint": ["sealed_old_secret <> ''", "disabled <> ''", "failures >= 3"],
    "webhooks_delivery": [
        "state = 'pending' AND failures > 0",
        *(f"state = '{state}'" for state in ("pending", "delivered", "failed", "missed")),
    ],
    "webhooks_attempt": ["status = 200", "status = 500", "status IS NULL"],
}


def write(folder, cluster, facts, checkout):
    _require_every_state(cluster)
    scrubber = Scrubber(checkout)
    facts = {"made_at": timezone.now().isoformat(), **facts}
    files = {
        "database.sql.gz": gzip.compress(scrubber.scrub(_dump(cluster)), mtime=0),
        "data_dir.tar.gz": gzip.compress(_archive(scrubber), mtime=0),
        "facts.json": scrubber.scrub(f"{json.dumps(facts, indent=2)}\n".encode()),
    }
    folder.mkdir(exist_ok=True)
    for name, content in files.items():
        (folder / name).write_bytes(content)
        print(f"{name}: {len(content):,} bytes")


def _require_every_state(cluster):
    with cluster.connect("forge") as database:
        tables = database.execute("SELECT tablename FROM pg_tables WHERE schemaname = 'public'")
        queries = [
            f"SELECT FROM {table} WHERE {condition}"
            for (table,) in tables.fetchall()
            for condition in WANTED.get(table, ["true"])
        ]
        if empty := [query for query in queries if not database.execute(query).rowcount]:
            sys.exit("\n".join(["These found no row:", *empty]))


def _dump(cluster):
    host = cluster.django_config()["HOST"]
    command = [cluster.program("pg_dump"), "--host", host, "--username=forge", "forge"]
    dump = subprocess.check_output(command, env={"PGTZ": "UTC"})
    # An older psql or server would refuse these lines, and the comment names this machine's build.
    unportable = rb"^(\\restrict |\\unrestrict |SET transaction_timeout |-- Dumped ).*\n"
    return re.sub(unportable, b"", dump, flags=re.MULTILINE)


def _archive(scrubber):
    """Everything in DATA_DIR but the cluster, with no owners and no times."""
    packed = io.BytesIO()
    with tarfile.open(fileobj=packed, mode="w") as archive:
        for path in sorted(settings.DATA_DIR.rglob("*")):
            entry = tarfile.TarInfo(str(path.relative_to(settings.DATA_DIR)))
            if Path(entry.name).parts[0] == "postgres":
                continue
            content = b"" if path.is_dir() else scrubber.scrub(path.read_bytes())
            entry.type = tarfile.DIRTYPE if path.is_dir() else tarfile.REGTYPE
            entry.mode, entry.size = path.stat().st_mode & 0o777, len(content)
            archive.addfile(entry, io.BytesIO(content))
    return packed.getvalue()


class Scrubber:
    """Tracebacks name the code's folders, and a fork's git config names its parent's."""

    def __init__(self, checkout):
        self.stand_ins = {
            settings.DATA_DIR: "/var/lib/forge",
            Path(__file__).resolve().parent: "make_input",
            Path(__file__).parent: "make_input",
            sysconfig.get_path("purelib"): "site-packages",
            sysconfig.get_path("stdlib"): "python",
            checkout: "/opt/forge",
        }
        names = [os.uname().nodename, getpass.getuser(), Path.home(), Path.cwd(), sys.prefix]
        names = "|".join(re.escape(str(name)) for name in names)
        self.telltale = re.compile(rf"(?<![\w+-])({names})(?![\w+-])".encode())

    def scrub(self, content):
        for path, stand_in in self.stand_ins.items():
            content = content.replace(os.fsencode(path), stand_in.encode())
        if found := self.telltale.search(content):
            around = content[max(found.start() - 60, 0) : found.end() + 60]
            sys.exit(f"This names the machine that made it: {around}")
        return content
