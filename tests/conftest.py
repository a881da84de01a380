import shutil

import pytest
from django.conf import settings as django_settings
from django.db import connections
from hypothesis import HealthCheck, Phase
from hypothesis import settings as hypothesis_settings

from forge.local.postgres import SERVING_LOGIN
from notifications.smtp import close_idle
from outbox._queue import registry
from tenancy._database.catalog import forget_catalogs
from tenancy._database.serving_login import set_up_login
from tests.factories import Team
from tests.lab.acts import marks_folder
from tests.support.basics import sql
from tests.support.browser import Browser
from tests.support.databases import PASSWORD, connected_as, tcp_settings, throwaway_cluster
from tests.support.processes import Processes
from tests.support.proxy import CuttingProxy
from tests.support.receiver import Receiver
from tests.support.smtp import MailServer
from tests.support.tls import server_context
from webhooks import transport

hypothesis_settings.register_profile(
    "seeded",
    derandomize=True,
    database=None,
    deadline=None,
    max_examples=60,
    phases=[Phase.explicit, Phase.generate],  # Shrinking through a database takes minutes.
    suppress_health_check=list(HealthCheck),
)
hypothesis_settings.load_profile("seeded")


@pytest.fixture(scope="session")
def cluster():
    with throwaway_cluster(django_settings.DATA_DIR / "postgres", fsync="off") as cluster:
        yield cluster


@pytest.fixture(scope="session")
def django_db_modify_db_settings(cluster):
    for alias in connections:
        connections[alias].settings_dict.update(tcp_settings(cluster))


@pytest.fixture(scope="session")
def django_db_setup(django_db_setup, django_db_blocker):
    """Web servers and workers that the tests start use a login that owns nothing."""
    with django_db_blocker.unblock():
        for database in connections.all():
            if database.settings_dict["NAME"].startswith("test_"):
                set_up_login(database, SERVING_LOGIN)
                sql(f"ALTER ROLE {SERVING_LOGIN} PASSWORD '{PASSWORD}'", using=database.alias)


@pytest.fixture(scope="session")
def django_db_keepdb():
    return True  # The whole cluster is thrown away.


@pytest.fixture
def commits(transactional_db):
    """A database with real commits. pytest's wrapping transaction hides the faults that matter."""
    shutil.rmtree(marks_folder(), ignore_errors=True)
    marks_folder().mkdir()


@pytest.fixture(autouse=True)
def _forget_declarations():
    """Events, consumers and jobs that a test declares end with it."""
    registries = [registry.event_types, registry.consumers, registry.jobs, registry.retired]
    saved = [each.copy() for each in registries]
    yield
    for each, contents in zip(registries, saved, strict=True):
        each.clear()
        each.update(contents)


@pytest.fixture(autouse=True)
def _forget_catalogs():
    """A test's changes to the schema are rolled back, which the process would notice only later."""
    yield
    forget_catalogs()


@pytest.fixture
def processes(commits, tmp_path):
    processes = Processes(tmp_path)
    yield processes
    processes.kill_all()
    for process in processes.started:
        print(f"--- process {process.pid}\n{process.log[-5000:]}")


@pytest.fixture
def proxy(commits, cluster):
    with CuttingProxy(cluster.settings["port"]) as proxy:
        yield proxy


@pytest.fixture
def cuttable(proxy):
    """Like `proxy`, with this process's own connections going through it."""
    with connected_as(PORT=proxy.port):
        yield proxy


@pytest.fixture
def receiver(settings):
    with Receiver() as receiver:
        settings.WEBHOOKS_ALLOWED_NETWORKS = [f"127.0.0.1/32:{receiver.server_port}"]
        yield receiver


@pytest.fixture
def smtp(settings):
    server = MailServer()
    server.controller.start()
    settings.EMAIL_BACKEND = "django.core.mail.backends.smtp.EmailBackend"
    settings.EMAIL_HOST, settings.EMAIL_PORT = "127.0.0.1", server.port
    yield server
    close_idle()
    server.controller.stop()


@pytest.fixture
def team(commits):
    return Team()


@pytest.fixture
def rivals(commits):
    return Team()


@pytest.fixture
def site(processes):
    """The URL of a real web server."""
    return processes.web()


@pytest.fixture
def browser(site):
    with Browser(site) as browser:
        yield browser


@pytest.fixture
def tls_receiver(settings, tmp_path, monkeypatch):
    """A receiver whose certificate the transport trusts."""
    monkeypatch.setenv("SSL_CERT_FILE", str(tmp_path / "receiver.pem"))
    transport._adapter.cache_clear()
    with Receiver(server_context(tmp_path / "receiver.pem")) as receiver:
        settings.WEBHOOKS_ALLOWED_NETWORKS = [f"127.0.0.1/32:{receiver.server_port}"]
        yield receiver
    transport._adapter.cache_clear()
