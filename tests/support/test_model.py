"""The scripted model fails a test when it should, and the real SDKs can read it."""

import json

import anthropic
import httpx2
import openai
import pytest

from tests.support.model import (
    Call,
    Cut,
    Drop,
    Fail,
    Hang,
    Reply,
    ScriptedModel,
    StreamError,
    Think,
)

SCHEMA = {"type": "object", "properties": {}}
MARK = {"type": "ephemeral"}
PATHS = {"messages": "messages", "responses": "responses", "chat": "chat/completions"}


@pytest.fixture
def model():
    """Unlike the shared fixture, this one leaves `verify` to the test."""
    with ScriptedModel() as scripted:
        yield scripted


def user(content):
    return {"role": "user", "content": content}


def said(content):
    return {"role": "assistant", "content": content}


def system(content):
    return {"role": "system", "content": content}


def call(wire, id_):
    function = {"name": "read", "arguments": "{}"}
    return {
        "messages": said([{"type": "tool_use", "id": id_, "name": "read", "input": {}}]),
        "responses": {"type": "function_call", "call_id": id_, **function},
        "chat": said(None) | {"tool_calls": [{"id": id_, "function": function}]},
    }[wire]


def result(wire, id_, text="done"):
    return {
        "messages": user([{"type": "tool_result", "tool_use_id": id_, "content": text}]),
        "responses": {"type": "function_call_output", "call_id": id_, "output": text},
        "chat": {"role": "tool", "tool_call_id": id_, "content": text},
    }[wire]


def fields(wire, history, prompt="Be brief.", tool="read"):
    function = {"name": tool, "parameters": SCHEMA, "strict": True}
    return {"model": "claude-opus-5-5"} | {
        "messages": {
            "max_tokens": 99,
            "system": prompt,
            "tools": [{"name": tool, "input_schema": SCHEMA}],
            "messages": history,
        },
        "responses": {
            "store": False,
            "instructions": prompt,
            "tools": [{"type": "function", **function}],
            "input": history,
        },
        "chat": {
            "stream_options": {"include_usage": True},
            "tools": [{"type": "function", "function": function}],
            "messages": [system(prompt), *history],
        },
    }[wire]


def post(model, wire, history, extra=None, **changes):
    body = fields(wire, history, **changes) | {"stream": True} | (extra or {})
    url = f"{model.url}/v1/{PATHS[wire]}"
    return httpx2.post(url, content=json.dumps(body), verify=False, trust_env=False)


def rejection(model, *arguments, **changes):
    response = post(model, *arguments, **changes)
    assert response.status_code == 400
    assert model.take_rejections() == [response.json()["error"]["message"]]
    return response.json()["error"]["message"]


def through_sdk(model, wire, history):
    """Returns the reply as items to replay, and how many tokens the cache served."""
    request = fields(wire, history)
    if wire == "messages":
        client = anthropic.Anthropic(base_url=model.url, api_key="key")
        with client, client.messages.stream(**request) as stream:
            final = stream.get_final_message()
        blocks = [block.model_dump(exclude_none=True) for block in final.content]
        return [said(blocks)], final.usage.cache_read_input_tokens
    with openai.OpenAI(base_url=f"{model.url}/v1", api_key="key") as client:
        if wire == "responses":
            with client.responses.stream(**request) as stream:
                final = stream.get_final_response()
            items = [item.model_dump(exclude_none=True) for item in final.output]
            return items, final.usage.input_tokens_details.cached_tokens
        with client.chat.completions.stream(**request) as stream:
            final = stream.get_final_completion()
        message = final.choices[0].message.model_dump(exclude_none=True)
        return [message], final.usage.prompt_tokens_details.cached_tokens


def test_the_sdks_read_the_stream_and_can_replay_it(model, wire):
    calls = [Call("read", filePath="é.py"), Call("read", _id="mine", name="b")]
    model.script(Reply([Think("Hm."), "Reading both.", *calls], chunk=3), lambda seen: seen.latest)
    reply, cold = through_sdk(model, wire, [user("Go")])
    results = [result(wire, "call_1", "one"), result(wire, "mine", "two")]
    answer, warm = through_sdk(model, wire, [user("Go"), *reply, *results])

    seen = model.requests[1]
    assert (seen.wire, seen.system, seen.tools) == (wire, "Be brief.", ["read"])
    assert [message.text for message in seen.messages] == ["Go", "Reading both.", "one\ntwo"]
    assert seen.results == ["one", "two"]
    assert seen.reasoning == ([] if wire == "chat" else ["Hm."])
    assert '{"filePath": "é.py"}' in seen.text
    assert r"one\ntwo" in json.dumps(answer)
    assert cold == 0 < warm
    model.verify()


def test_an_illegal_conversation_is_rejected(model, wire):
    go, asks, answers = user("Go"), call(wire, "a"), result(wire, "a")
    for history, complaint in [
        ([go, asks, go], "without a result"),
        ([go, answers], "has no call"),
        ([go, asks, answers, answers], "has no call"),
        ([go, asks, go, answers], "must come first"),
        ([go, asks, answers, asks, answers], "unique"),
        ([go, call(wire, ""), result(wire, "")], "must match"),
        ([go, said("Hi")], "ends on an assistant"),
        ([go, said(""), go], "empty"),
        ([{"role": "robot", "content": "Go"}], "role"),
        ([user("\ud800")], "UTF-8"),
    ]:
        assert complaint in rejection(model, wire, history)


def test_each_wire_has_rules_of_its_own(model):
    go = user("Go")
    short = {"type": "text", "text": "Go", "cache_control": MARK}
    long = short | {"cache_control": MARK | {"ttl": "1h"}}
    for wire, history, extra, complaint in [
        ("messages", [go], {"temperature": 0}, "Extra inputs"),
        ("messages", [user([short] * 4)], {"cache_control": MARK}, "maximum of 4"),
        ("messages", [user([short, long])], {}, "must not come after"),
        ("messages", [system("New"), go], {}, "must follow a user turn"),
        ("messages", [go, system("New"), go], {}, "must follow a user turn"),
        ("messages", [go, system("New")], {"model": "claude-haiku-4-5"}, "not supported"),
        ("responses", [go], {"store": True}, "store"),
        ("chat", [go, system("New")], {}, "at the beginning"),
    ]:
        assert complaint in rejection(model, wire, history, extra)

    model.allows_late_system, model.default_reply = True, "Fine."
    assert all(post(model, wire, [go, system("New")]).is_success for wire in PATHS)


@pytest.mark.parametrize("api", ["messages", "responses"])
def test_reasoning_is_bound_to_its_prefix_and_needs_a_sequel(model, api):
    model.script([Think("Hm."), "Hi"], [Think("Hm.")])
    reply, _ = through_sdk(model, api, [user("Go")])
    stale = "different conversation" if api == "messages" else "could not be verified"
    assert stale in rejection(model, api, [user("Went"), *reply, user("More")])
    assert stale in rejection(model, api, [user("Go"), *reply, user("More")], tool="other")

    alone, _ = through_sdk(model, api, [user("Go")])
    lonely = "cannot end with" if api == "messages" else "required following item"
    assert lonely in rejection(model, api, [user("Go"), *alone, user("More")])


def test_a_request_past_the_window_overflows(model, wire):
    model.window = 100
    wording = {"messages": "too long", "responses": "context window", "chat": "context length"}
    assert wording[wire] in rejection(model, wire, [user("word " * 100)])


def test_faults_leave_the_reply_unfinished(model, wire):
    end = {"messages": "message_stop", "responses": "response.completed", "chat": "[DONE]"}[wire]
    hang = Hang(["Hi"])
    hang.release()
    model.script(Fail(429, "Slow", headers={"retry-after": 1}), Cut(["Hi"]), StreamError(), hang)
    failed, cut, broken, released = (post(model, wire, [user("Go")]) for _ in range(4))
    assert (failed.status_code, failed.headers["retry-after"]) == (429, "1")
    assert "Hi" in cut.text and end not in cut.text
    assert "Overloaded" in broken.text and end not in broken.text
    assert hang.reached.is_set() and end in released.text

    model.script(Drop(["Hi"]))
    with pytest.raises(httpx2.RemoteProtocolError):
        post(model, wire, [user("Go")])


@pytest.mark.parametrize(
    ("first", "changes", "place"),
    [("Go", {"prompt": "New"}, "system"), ("Go", {"tool": "new"}, "tools"), ("Gone", {}, "item 0")],
)
@pytest.mark.parametrize("reply", ["Hi", []])
def test_a_changed_prefix_breaks_the_law(model, wire, reply, first, changes, place):
    model.script(reply, "Bye")
    post(model, wire, [user("Go")])
    post(model, wire, [user(first), said(reply or "(empty)"), user("More")], **changes)
    with pytest.raises(AssertionError, match=f"request 1 does not begin with request 0.* {place}"):
        model.verify()


def test_an_old_result_may_change_once_for_each_allowance(model, wire):
    def history(output):
        return [user("Go"), call(wire, "call_1"), result(wire, "call_1", output)]

    model.script(Call("read"), "Same", Fail(500, "Oops"), "Same", "Same")
    model.allow_new_prefix()
    post(model, wire, [user("Go")])
    post(model, wire, history("long"))
    for _attempt in range(2):
        post(model, wire, [*history("pruned"), said("Same"), user("More")])
    post(model, wire, [*history("pruned"), said("Same"), user("More"), said("Same"), user("On")])
    model.verify()

    model.script("Same")
    post(model, wire, [*history("long"), said("Same"), user("More"), said("Same"), user("On")])
    with pytest.raises(AssertionError, match=r"(?s)item 2.*was: .*pruned.*now: .*long"):
        model.verify()


def test_rewinds_other_sessions_other_models_and_cut_replies_keep_the_law(model, wire):
    first = [user("Go"), said("Same")]
    switched = [*first, user("More"), said("Same"), user("Switch")]
    model.script(*["Same"] * 5, Cut(["Half a thought"]), "Same")
    post(model, wire, [user("Go")])
    post(model, wire, [user("Another session")], prompt="Other")
    post(model, wire, [*first, user("More")])
    post(model, wire, switched, {"model": "other"}, prompt="Other")
    post(model, wire, [*switched, said("Same"), user("Back")])
    post(model, wire, [*first, user("Rewound")])
    post(model, wire, [*first, user("Rewound"), said("Half a"), user("Go on")])
    model.verify()


def test_cache_marks_may_move(model):
    model.script("Hi", "Bye")
    post(model, "messages", [user([{"type": "text", "text": "Go", "cache_control": MARK}])])
    post(model, "messages", [user([{"type": "text", "text": "Go"}]), said("Hi"), user("More")])
    model.verify()


def test_whatever_is_left_over_fails_the_test(model):
    post(model, "chat", [])
    post(model, "chat", [user("Go")])
    model.script("Never asked for")
    model.allow_new_prefix()
    with pytest.raises(AssertionError, match=r"(?s)ran out.*Rejected.*Unused script.*allowed 1"):
        model.verify()
