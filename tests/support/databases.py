"""A throwaway PostgreSQL with a loopback port, and other ways to connect to it."""

import secrets
from contextlib import contextmanager

from django.db import connections

from forge.local.postgres import NAME, Cluster
from tests.support.basics import free_port

PASSWORD = secrets.token_hex(16)


@contextmanager
def throwaway_cluster(folder, **settings):
    cluster = Cluster(folder, {"listen_addresses": "127.0.0.1", "port": free_port(), **settings})
    with cluster.running():
        with cluster.connect() as admin:
            admin.execute(f"ALTER ROLE {NAME} PASSWORD '{PASSWORD}'")
        yield cluster


def tcp_settings(cluster):
    port = cluster.settings["port"]
    return {"HOST": "127.0.0.1", "PORT": port, "USER": NAME, "PASSWORD": PASSWORD}


def url_of(config):
    return "postgres://{USER}:{PASSWORD}@{HOST}:{PORT}/{NAME}".format(**config)


@contextmanager
def connected_as(**changes):
    """Point the default alias somewhere else for the block, in this thread and in new ones."""
    config = connections["default"].settings_dict
    original = dict(config)
    connections["default"].close()
    config.update(changes)
    try:
        yield
    finally:
        connections["default"].close()
        config.update(original)
