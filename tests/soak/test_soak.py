import subprocess
import sys

import pytest

from tests.support.processes import ROOT

pytestmark = pytest.mark.slow


def test_a_short_soak_with_every_kind_of_disruption(tmp_path):
    """In a process of its own, since it replaces its database server."""
    from tests.soak.disruptions import DISRUPTIONS  # It declares jobs, which no other test may see.

    size = ["--changes=1000", "--rate=60", "--workspaces=50", f"--disruptions={len(DISRUPTIONS)}"]
    command = [sys.executable, "-m", "tests.soak", "--seed=1", f"--logs={tmp_path}", *size]
    with subprocess.Popen(command, cwd=ROOT, stdout=subprocess.PIPE, text=True) as soak:
        try:
            output, _ = soak.communicate(timeout=600)
        finally:
            soak.terminate()
    assert soak.returncode == 0, output
    assert all(f"{name} 1" in output for name in DISRUPTIONS)
