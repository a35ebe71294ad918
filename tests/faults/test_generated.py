"""Schemathesis writes requests from the OpenAPI description, both right and wrong ones."""

import json
import os
from functools import cache

import pytest
import schemathesis
from hypothesis import HealthCheck, Phase, given, settings
from hypothesis import strategies as st
from jsonschema import Draft202012Validator

from crewroom.operations.registry import OPERATIONS
from crewroom.server.openapi import openapi
from tests.specimen.calls import EXAMPLES

COUNT = int(os.environ.get("EXAMPLES", 4))


@cache
def described():
    description = json.loads(openapi())
    return description, schemathesis.openapi.from_dict(description)


@cache
def bodies_for(name):
    """Made once, for both databases."""
    operation, bodies = described()[1][f"/api/v1/{name}"]["POST"], []
    cases = st.one_of([operation.as_strategy(mode) for mode in schemathesis.GenerationMode])

    @settings(max_examples=COUNT, phases=[Phase.generate], suppress_health_check=list(HealthCheck))
    @given(cases)
    def collect(case):
        bodies.append(case.body if isinstance(case.body, dict | list | str | bytes) else None)

    collect()
    return bodies


def checker(name, status):
    description = described()[0]
    answers = description["paths"][f"/api/v1/{name}"]["post"]["responses"]
    schema = answers["200" if status == 200 else "default"]["content"]["application/json"]["schema"]
    return Draft202012Validator(schema | {"components": description["components"]})


@pytest.mark.timeout(3600)
def test_every_answer_is_as_described_and_none_is_a_fault(rehearsal):
    faults, statuses = [], []
    for name in OPERATIONS:
        call = EXAMPLES[name]
        valid = call.arguments(rehearsal.things)
        # A made-up id names nothing, so each body is also sent with the real ones in it.
        real = {field: it for field, it in valid.items() if f"{field}: $" in call.written}
        made = bodies_for(name)
        mended = [valid | body | real for body in made if isinstance(body, dict)]
        for body in [valid, *made, *mended]:
            answer = rehearsal.post(call.caller, name, body)
            statuses.append(answer.status_code)
            unlike = next(checker(name, answer.status_code).iter_errors(answer.json()), None)
            if answer.status_code >= 500 or unlike:
                faults.append(f"{name} {body!a:.300}: {unlike.message if unlike else answer.text}")
    print(f"{len(statuses):,} requests, of which {statuses.count(200):,} were accepted")
    assert not faults, "\n".join(faults)
    assert statuses.count(200) > len(statuses) / 4
