"""pytest loads this in any project that has the package installed."""

from importlib import import_module
from types import ModuleType

import pytest


@pytest.fixture
def outbox(db: None) -> ModuleType:
    """`outbox.testing`, with the database open to the test."""
    return import_module("outbox.testing")
