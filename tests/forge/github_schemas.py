"""Checks a webhook's body against GitHub's published schemas, from their npm package."""

import json
from functools import cache

from tests.support.basics import missing
from tests.support.processes import ROOT

DOCUMENT = ROOT / ".venv/node_modules/@octokit/openapi-webhooks/generated/api.github.com.json"
JSON_TYPES = {
    dict: {"object"},
    list: {"array"},
    str: {"string"},
    bool: {"boolean"},
    int: {"integer", "number"},
    type(None): {"null"},
}


@cache
def schemas():
    if not DOCUMENT.exists():
        missing("@octokit/openapi-webhooks")
    return json.loads(DOCUMENT.read_text())["components"]["schemas"]


def mismatches(event, body):
    """Return the fields of the body that GitHub does not send, or sends with another type."""
    name = "-".join(filter(None, ["webhook", event, body.get("action")])).replace("_", "-")
    return list(_compare(body, [schemas()[name]], event))


def _compare(value, candidates, path):
    forms = [form for candidate in candidates for form in _forms(candidate)]
    types = {kind for form in forms for kind in _types(form)}
    if not types & JSON_TYPES[type(value)]:
        yield f"{path} is {type(value).__name__}, but GitHub's is {sorted(types) or 'absent'}"
    elif isinstance(value, dict):
        for field, inner in value.items():
            known = [
                form["properties"][field] for form in forms if field in form.get("properties", {})
            ]
            yield from _compare(inner, known, f"{path}.{field}")
    elif isinstance(value, list):
        for inner in value:
            yield from _compare(
                inner, [form["items"] for form in forms if "items" in form], f"{path}[]"
            )


def _forms(schema):
    if "$ref" in schema:
        yield from _forms(schemas()[schema["$ref"].rpartition("/")[2]])
    yield schema
    for combinator in ("allOf", "anyOf", "oneOf"):
        for part in schema.get(combinator, ()):
            yield from _forms(part)


def _types(form):
    declared = form.get("type", [])
    return [declared] if isinstance(declared, str) else declared
