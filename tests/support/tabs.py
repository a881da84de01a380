"""A page that was opened at one moment and is submitted at another, as a browser would do it."""

import re
from html.parser import HTMLParser


class Tab:
    def __init__(self, client, url):
        self.client, self.url = client, url
        self._load(client.get(url))

    def submit(self, **changes):
        """False unticks a checkbox. If the form comes back, the tab then holds that page."""
        typed = {**self.fields, **changes}
        sent = {name: _as_sent(value) for name, value in typed.items() if value is not False}
        response = self.client.post(self.url, sent)
        if response.status_code != 302:
            self._load(response)
        return response

    def _load(self, response):
        self.text, self.fields = response.text, fields_in(response.text)


def fields_in(page):
    """What the page's forms would send if nobody touched them."""
    parser = _Fields()
    parser.feed(page)
    return {name: each[0] if len(each) == 1 else each for name, each in parser.values.items()}


def _as_sent(value):
    return re.sub(r"\r\n|\r|\n", "\r\n", value) if isinstance(value, str) else value


class _Fields(HTMLParser):
    def __init__(self):
        super().__init__()
        self.values, self.select, self.textarea = {}, None, None

    def handle_starttag(self, tag, attributes):
        given = dict(attributes)
        name, kind = given.get("name"), given.get("type")
        if tag == "select":
            self.select = name
        elif tag == "option" and "selected" in given:
            self.values.setdefault(self.select, []).append(given["value"])
        elif tag == "textarea":
            self.textarea = name
        elif name == "csrfmiddlewaretoken":  # Each form on the page has one.
            self.values[name] = [given["value"]]
        elif tag == "input" and name and kind != "submit":
            tickable = kind in ("checkbox", "radio")
            if not tickable or "checked" in given:
                self.values.setdefault(name, []).append(given.get("value", "on" * tickable))

    def handle_data(self, data):
        if self.textarea:
            self.values[self.textarea], self.textarea = [data.removeprefix("\n")], None
