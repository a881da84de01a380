"""schemathesis, seeded, against the API's own OpenAPI document."""

import json
import os
from urllib.parse import urlencode

import pytest
import schemathesis
from django.db import connection, transaction
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.forge.world import populate
from tests.support.api import Api
from webhooks import addresses

EXAMPLES = int(os.environ.get("FUZZ_EXAMPLES", 15))


@pytest.mark.slow
def test_no_request_gets_a_500(team, receiver, monkeypatch):
    def look_up_nothing(host, timeout):
        raise OSError("This test resolves no name.")

    ids = populate(team, receiver, "words")
    monkeypatch.setattr(addresses, "_look_up", look_up_nothing)
    api = Api(team.owner, raise_request_exception=True)
    schema = schemathesis.openapi.from_dict(api.get("/openapi.json").json())
    successes = set()

    for operation in (result.ok() for result in schema.get_all_operations()):
        modes = schemathesis.GenerationMode
        cases = operation.as_strategy(modes.POSITIVE) | operation.as_strategy(modes.NEGATIVE)

        @settings(max_examples=EXAMPLES)
        @given(cases, st.booleans())
        def attempt(case, with_real_ids):
            real = ids if with_real_ids else {"owner": ids["owner"], "repo": ids["repo"]}
            if with_real_ids and "/pulls" in case.path:
                real = real | {"number": ids["pull"]}
            case.path_parameters = {
                k: real.get(k, v) for k, v in (case.path_parameters or {}).items()
            }
            with transaction.atomic():
                status = send(api, case).status_code
                connection.check_constraints()
                transaction.set_rollback(True)
            assert status < 500
            if status < 300:
                successes.add(case.operation.label)

        attempt()
    assert len(successes) > 55  # It reached the services, and not only the 404s.


def send(api, case):
    request = case.as_transport_kwargs(base_url="http://testserver")
    body = json.dumps(request["json"]) if "json" in request else request.get("data") or ""
    query = urlencode(request.get("params") or {}, doseq=True, errors="surrogatepass")
    return api.client.generic(case.method, f"{request['url']}?{query}", body, "application/json")
