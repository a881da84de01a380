"""The system's Chromium, on pages that a test serves itself."""

import os
from contextlib import ExitStack
from unittest import mock

from playwright.sync_api import sync_playwright

from tests.factories import PASSWORD
from tests.support.basics import require_program

QUIET = ["--disable-background-networking", "--disable-component-update", "--disable-quic"]


class Browser(ExitStack):
    def __init__(self, site):
        super().__init__()
        self.site = site
        self.faults = []

    def __enter__(self):
        program = require_program("chromium", "chromium-browser")
        # Playwright keeps an event loop on this thread, which Django would take for async code.
        self.enter_context(mock.patch.dict(os.environ, DJANGO_ALLOW_ASYNC_UNSAFE="1"))
        playwright = self.enter_context(sync_playwright())
        self.chromium = playwright.chromium.launch(executable_path=program, args=QUIET)
        self.callback(self.chromium.close)
        return self

    def __exit__(self, *error):
        super().__exit__(*error)
        assert self.faults == []

    def page_of(self, user, **options):
        """Return a page on which the user has logged in."""
        page = self.chromium.new_context(base_url=self.site, **options).new_page()
        page.set_default_timeout(15_000)
        page.on("pageerror", self.faults.append)
        page.on("request", lambda r: r.url.startswith(self.site) or self.faults.append(r.url))
        page.goto("/login")
        page.get_by_label("Username").fill(user.login)
        page.get_by_label("Password").fill(PASSWORD)
        page.get_by_role("button", name="Log in").click()
        return page
