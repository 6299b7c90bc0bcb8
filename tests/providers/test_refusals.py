"""An error that a retry cannot fix leads to a smaller request, or to the right advice."""

import json

import pytest

from keel.providers.errors import ContextOverflowError, ProviderError
from tests.providers.helpers import ask
from tests.support.model import MODELS, Fail, Raw

CHAT = MODELS["chat"]
ALLOWANCE = "Request too large for model `m` on tokens per minute (TPM): Limit {}, Requested 40000"


@pytest.mark.parametrize(
    ("status", "message", "limit"),
    [
        (413, ALLOWANCE.format(8000), 8000),
        (
            429,
            "Request too large for m on tokens per min (TPM): Limit 30000, Requested 61337",
            30000,
        ),
        (400, "Please reduce the length of the messages or completion.", None),
        (
            400,
            "Reduce the length of the messages. Current length is 9000 while limit is 8192",
            8192,
        ),
        (400, "InvalidParameter: Range of input length should be [1, 30720]", 30720),
        (400, "prompt token count of 70000 exceeds the limit of 64000", 64000),
        (400, "invalid params, context window exceeds limit", None),
        (400, "40000 tokens, too large for model with 32768 maximum context length", 32768),
    ],
)
async def test_a_request_that_is_too_large_is_an_overflow(model, connect, status, message, limit):
    model.script(Fail(status, message))
    with pytest.raises(ContextOverflowError) as raised:
        await ask(await connect(CHAT))
    assert raised.value.limit == limit


async def test_the_first_prompt_is_fitted_to_an_allowance_that_counts_the_reply(harness, model):
    def answer(seen):
        size = len(json.dumps(seen.body)) // 4 + seen.body["max_tokens"]
        return Fail(413, ALLOWANCE.format(8000)) if size > 8000 else "Hello."

    model.default_reply = answer
    await harness.run_turn(model=CHAT)
    assert len(model.requests) == 2


@pytest.mark.parametrize(
    ("status", "error", "advice"),
    [
        (404, {"message": "No endpoints found that support tool use."}, "cannot call tools"),
        (404, {"message": "No endpoints match your data policy (Free model)."}, "privacy settings"),
        (404, {"code": "DeploymentNotFound", "message": "It does not exist."}, "has no deployment"),
        (400, {"message": "Filtered by Azure's content management policy."}, "usage policy"),
        (500, {"message": "tools param requires --jinja flag"}, "runs without tool calls"),
        (400, {"message": "tool choice requires --enable-auto-tool-choice"}, "without tool calls"),
    ],
)
async def test_a_lasting_refusal_names_its_cause(model, connect, status, error, advice):
    model.script(Raw(status, json.dumps({"error": error})))
    with pytest.raises(ProviderError, match=advice) as raised:
        await ask(await connect(CHAT))
    assert type(raised.value) is ProviderError
