"""Schemathesis sends each route valid and invalid input. None may draw a server error.

FLEET_API_EXAMPLES=100 makes a long run of it.
"""

import os

import pytest
import schemathesis
from hypothesis import HealthCheck, Phase, given, settings
from hypothesis import strategies as st
from schemathesis import GenerationMode

from fleet.certificates import authority_pem
from tests.fleet.access.tenants import ENDLESS

EXAMPLES = int(os.environ.get("FLEET_API_EXAMPLES", "4"))
# Aimed at real things, these would leave nothing for the other routes to work on.
SWEEPING = ("DELETE", "/offboard", "/quarantine", "/lock", "/move", "/rest", "/gateways/")


@pytest.mark.filterwarnings("ignore:Do not use the `random` module")
@pytest.mark.timeout(60 * EXAMPLES)
def test_no_input_draws_a_server_error(tenants, tmp_path):
    api, failures, passed = tenants.api, {}, set()
    (authority := tmp_path / "ca.pem").write_text(authority_pem(api.folder))
    schema = schemathesis.openapi.from_dict(api.http.get(f"{api.url}/openapi.json").json())

    def try_out(operation):
        cases = st.one_of([operation.as_strategy(generation_mode=mode) for mode in GenerationMode])

        @settings(
            max_examples=EXAMPLES, phases=[Phase.generate], suppress_health_check=list(HealthCheck)
        )
        @given(cases)
        def send(case):
            aim(case)
            headers = {"Authorization": f"Bearer {api.token}"}
            response = case.call(base_url=api.url, headers=headers, verify=str(authority))
            # 503 says which provider is not set up, or which machine is away.
            if response.status_code >= 500 and response.status_code != 503:
                sent = f"{case.path_parameters} {case.query} {case.body!r:.500}"
                failures[operation.label] = f"{sent}: {response.text}"
            elif response.status_code < 300:
                passed.add(operation.label)

        send()

    def aim(case):
        if not any(word in case.operation.label for word in SWEEPING):
            # Made-up names all end at "not found", so the first name in a path is a real one.
            for name in list(case.path_parameters or ())[:1]:
                case.path_parameters[name] = tenants.names.get(name, case.path_parameters[name])
        if isinstance(case.query, dict) and "wait_s" in case.query:
            del case.query["wait_s"]
        if isinstance(case.body, dict) and "url" in case.body:
            case.body["url"] = tenants.fillers["url"]  # The controller must dial only this machine.

    operations = [each.ok() for each in schema.get_all_operations()]
    for operation in operations:
        if operation.path not in ENDLESS:
            try_out(operation)

    assert failures == {}
    assert len(passed) > len(operations) / 3
