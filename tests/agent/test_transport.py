import pytest

from keel.conversation.entries import Reply
from keel.conversation.events import Retrying
from keel.providers.retry import retry_delay
from tests.support import model as scripted
from tests.support.harness import until, write_files
from tests.support.model import Call, Cut, Drop, Fail, Hang, StreamError, Think


@pytest.fixture
def no_waiting(monkeypatch):
    def bounded_but_instant(error, attempt):
        return None if retry_delay(error, attempt) is None else 0

    monkeypatch.setattr("keel.agent.steps.model_call.retry_delay", bounded_but_instant)


async def test_an_exhausted_quota_fails_at_once(harness, model):
    model.script(Fail(429, "You exceeded your current quota", "insufficient_quota"))
    assert "quota" in await harness.run_failing_turn(model="openai/gpt-6.2-sol")
    assert harness.events_of(Retrying) == []


async def test_a_rate_limit_is_a_visible_wait_that_can_be_cancelled(harness, model, wire):
    model.script(Fail(429, "Slow down", headers={"retry-after": "50"}))
    await harness.send("Go.")
    await until(lambda: harness.events_of(Retrying))
    assert harness.events_of(Retrying)[0].seconds >= 50
    await harness.cancel()
    assert (await harness.wait()).outcome == "cancelled"


async def test_a_constant_500_gets_a_bounded_number_of_attempts(harness, model, wire, no_waiting):
    model.default_reply = Fail(500, "Broken")
    assert "Broken" in await harness.run_failing_turn()
    assert 1 < len(model.requests) <= 10
    assert len(harness.events_of(Retrying)) == len(model.requests) - 1


@pytest.mark.parametrize("fault", [Cut, Drop, StreamError])
async def test_a_broken_stream_is_tried_again_and_leaves_no_trace(
    harness, model, wire, project, fault, no_waiting
):
    model.script(fault(["Lost.", Call("write", filePath="a", content="x")]), "Whole.", "Ok.")
    await harness.run_turn()
    await harness.run_turn()
    assert model.requests[0].raw == model.requests[1].raw
    assert "Lost." not in model.requests[2].text
    assert not list(project.iterdir())


async def test_silence_ends_in_a_timeout_and_the_session_goes_on(
    harness, model, configure, no_waiting
):
    configure(provider={"anthropic": {"options": {"chunkTimeout": 100}}})
    model.default_reply = Hang()
    assert "chunkTimeout" in await harness.run_failing_turn()
    configure()
    model.script("Back.")
    await harness.run_turn()


async def test_an_overflow_is_named_and_not_tried_again(harness, model, wire):
    model.window = 100
    assert "window" in await harness.run_failing_turn()
    assert len(model.take_rejections()) == 1


async def test_reasoning_that_the_provider_rejects_is_dropped_permanently(harness, model):
    refusal = Fail(400, "messages.1.content.0: thinking block is bound to a different conversation")
    model.script([Think("Old."), "One."], refusal, [Think("New."), "Two."], "Three.")
    for _ in range(3):
        await harness.run_turn()
    assert [request.reasoning for request in model.requests] == [[], ["Old."], [], ["New."]]


async def test_a_gateway_without_the_system_role_gets_tagged_text(harness, model, project):
    model.script("One.", Fail(400, "role 'system' is not supported on this model"), "Two.", "Ok.")
    await harness.run_turn()
    write_files(project, {"AGENTS.md": "New rule."})
    await harness.run_turn()
    await harness.restart()
    await harness.run_turn()
    assert model.requests[1].messages[-1].role == "system"
    assert {message.role for message in model.requests[3].messages} == {"user", "assistant"}
    assert "New rule." in model.requests[3].text


@pytest.mark.parametrize("usage", [None, "zeros"])
async def test_missing_usage_is_estimated_and_labelled(harness, model, usage):
    model.script(scripted.Reply(["x" * 400], usage=usage))
    await harness.run_turn(model="local/scripted")
    [reply] = await harness.entries(Reply)
    assert reply.finish.usage.estimated
    assert reply.finish.usage.output == 100
    assert reply.finish.usage.input == pytest.approx(model.requests[0].tokens, rel=0.2)
