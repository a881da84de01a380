"""Make the upgrade test's input, tests/upgrade/input, with the code of release 0.1.0.

From the root of a clone that has the release's commit, with the development dependencies:

    mkdir /tmp/release && git archive de7629e | tar -x -C /tmp/release
    .venv/bin/python tests/upgrade/make_input /tmp/release

Run it only to add something to the input, never to make a failing upgrade pass. The files in this
folder import from that checkout, `tests.support` included, so leave their imports as they are when
a module is renamed here.
"""

import os
import sys
import tempfile
from pathlib import Path
from unittest import mock

import django

INPUT = Path(__file__).resolve().parents[1] / "input"


def make_input(checkout):
    import content
    import mishaps
    import writing

    import forge
    from forge.local.database import database
    from tests.support.receiver import Receiver

    assert Path(forge.__file__).is_relative_to(checkout), "That is no checkout of the forge."
    with database() as cluster, Receiver() as receiver:
        site = content.Site(receiver)
        content.fill(site)
        mishaps.leave_work_in_every_state(site)
        writing.write(INPUT, cluster, site.facts(), checkout)


def main():
    if len(sys.argv) != 2:
        sys.exit(__doc__)
    checkout = Path(sys.argv[1]).resolve()
    sys.path.insert(0, str(checkout))
    with (
        tempfile.TemporaryDirectory() as data,
        mock.patch("socket.gethostname", return_value="host.example.test"),
        mock.patch("socket.getfqdn", return_value="host.example.test"),
    ):
        kept = {"PATH": os.environ["PATH"], "DJANGO_SETTINGS_MODULE": "forge.site.settings"}
        os.environ.clear()
        os.environ.update(kept, DATA_DIR=data, SITE_URL="http://forge.example.test")
        django.setup()
        make_input(checkout)


if __name__ == "__main__":
    main()
