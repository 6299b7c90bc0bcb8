import json

import pytest
from msgspec import inspect

from keel.config.validation import union_members, walk_settings

NUMERIC = [
    keys
    for keys, field in walk_settings()
    if any(
        isinstance(form, inspect.IntType | inspect.FloatType) for form in union_members(field.type)
    )
]


@pytest.mark.parametrize("keys", NUMERIC, ids=".".join)
def test_a_bad_number_is_an_error_that_names_the_setting(load, keys):
    for number in ("NaN", "Infinity", "-Infinity", "1e999", "-1", "9" * 400, "true", '"3"'):
        text = number
        for key in reversed(keys):
            text = f"{{{json.dumps(key)}: {text}}}"
        errors = [finding for finding in load(user=text).findings if finding.level == "error"]
        assert f"`{'.'.join(keys)}` must be" in errors[0].message, number


def test_a_bad_spending_cap_stops_prompts_since_it_is_a_rule_that_asks(load):
    assert load(user='{"spending_cap": NaN}').findings[0].blocks


def test_a_request_field_must_be_valid_json(load):
    (finding,) = load(
        user='{"provider": {"a": {"models": {"b": {"options": {"c": [NaN]}}}}}}'
    ).findings
    assert finding.level == "error" and "NaN" in finding.message
