"""A primary with a synchronous streaming replica, which can take its place."""

import shutil
import subprocess
from contextlib import ExitStack, contextmanager

from forge.local.postgres import Cluster
from tests.support.basics import free_port, wait_until
from tests.support.databases import tcp_settings, throwaway_cluster, url_of
from tests.support.proxy import CuttingProxy

SETTINGS = {"wal_keep_size": "256MB", "wal_retrieve_retry_interval": "100ms"}


@contextmanager
def replicated_cluster(folder, **settings):
    with ExitStack() as stack:
        pair = Pair(stack.enter_context(throwaway_cluster(folder, **SETTINGS, **settings)), stack)
        # Each replica inherits this, so once promoted it acknowledges nothing until it has its own.
        with pair.primary.connect() as admin:
            admin.execute("ALTER SYSTEM SET synchronous_standby_names = '*'")
            admin.execute("SELECT pg_reload_conf()")
        pair.add_replica()
        yield pair


class Pair:
    def __init__(self, primary, stack):
        self.primary, self.replica = primary, None
        self._stack = stack
        self._link = stack.enter_context(CuttingProxy(self.port))

    @property
    def port(self):
        return self.primary.settings["port"]

    def add_replica(self):
        port, source = free_port(), self.primary.folder
        replica = Cluster(
            source.with_name(f"replica-{port}"), self.primary.settings | {"port": port}
        )
        self._link.target_port = self.port
        url = url_of(tcp_settings(self.primary) | {"PORT": self._link.port, "NAME": "postgres"})
        options = ["--write-recovery-conf", "--checkpoint=fast", "--no-sync", "--no-manifest"]
        backup = [self.primary.program("pg_basebackup"), "-d", url, "-D", replica.folder, *options]
        result = subprocess.run(backup, capture_output=True, text=True, timeout=300)
        assert result.returncode == 0, result.stderr
        for path in [replica.folder, *replica.folder.rglob("*")]:
            shutil.chown(path, source.stat().st_uid, source.stat().st_gid)
        self._stack.callback(replica.stop, "immediate")
        replica.start()
        self.replica = replica
        self.wait_for_replica()

    def wait_for_replica(self):
        caught_up = "SELECT FROM pg_stat_replication WHERE sync_state = 'sync' AND flush_lsn >= %s"
        with self.primary.connect() as admin:
            [position] = admin.execute("SELECT pg_current_wal_flush_lsn()").fetchone()
            wait_until(lambda: admin.execute(caught_up, [position]).rowcount, 120)

    def cut_replica_off(self):
        """From now on, only commits that do not wait return, and a promotion loses them."""
        self._link.stall()

    def promote(self):
        self.primary.stop("immediate")
        shutil.rmtree(self.primary.folder)
        with self.replica.connect() as admin:
            assert admin.execute("SELECT pg_promote()").fetchone() == (True,)
        self.primary, self.replica = self.replica, None
