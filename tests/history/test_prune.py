import re

import pytest

from keel.conversation.entries import Prune, ToolResult
from tests.support.harness import write_files
from tests.support.model import Call, Think
from tests.support.summaries import script_with_summaries, summaries

CLEARED = "[Old tool result content cleared]"


@pytest.fixture
def read_turns(harness, model, big_file):
    async def read_turns(count, tokens=10_000):
        for _ in range(count):
            model.script([Think("Hm."), Call("read", filePath=big_file(tokens))], "Read.")
            await harness.run_turn()

    return read_turns


def results(request):
    return [piece.text for message in request.messages for piece in message.of("result")]


async def test_old_results_go_when_the_cache_is_cold_and_can_be_read_again(
    harness, model, wire, read_turns, clock
):
    await read_turns(7, tokens=10_500)
    assert await harness.entries(Prune) == []
    clock(86_400)
    model.allow_new_prefix()
    model.script(lambda seen: Call("read", filePath=re.search(r"keel:\d+", seen.text)[0]), "Ok.")
    await harness.run_turn()
    [prune] = await harness.entries(Prune)
    stored = [result.text for result in await harness.entries(ToolResult)]
    in_view = results(model.requests[-2])
    assert prune.reason == "the cache was cold anyway"
    assert [text.startswith(CLEARED) for text in in_view] == [True] * 3 + [False] * 4
    assert len(model.requests[-2].turns[0].of("call")) == 1
    assert model.requests[-2].reasoning == []
    assert model.requests[-1].results == [stored[0]] and len(stored[0]) > 39_000


async def test_over_forty_turns_old_results_change_only_in_a_prune_with_a_reason(
    harness, model, read_turns, configure
):
    configure(compaction={"economy": False})
    model.allow_new_prefix(None)
    await read_turns(40, tokens=5000)
    prunes = await harness.entries(Prune)
    pairs = zip(model.requests, model.requests[1:], strict=False)
    changed = [a for a, b in pairs if b.prompt[: len(a.prompt)] != a.prompt]
    assert 1 <= len(prunes) == len(changed) <= 3
    assert all(item.reason == "it pays for itself" and item.freed >= 20_000 for item in prunes)


async def test_mid_turn_only_a_full_window_prunes(harness, model, big_file, set_context_window):
    set_context_window(40_000)
    model.window = 40_000
    model.allow_new_prefix(None)
    model.default_reply = script_with_summaries(
        *(Call("read", filePath=big_file(4000)) for _ in range(20))
    )
    await harness.run_turn()
    assert {item.reason for item in await harness.entries(Prune)} == {"the window was full"}
    assert summaries(model) == []
    assert not any(request.results[0].startswith(CLEARED) for request in model.requests[1:])


async def test_rules_skills_and_pins_outlast_a_prune_and_attachments_go(
    harness, model, project, big_file, read_turns, clock
):
    skill = "---\ndescription: Ships\n---\nSkill body."
    write_files(project, {"pkg/AGENTS.md": "Pkg rule.", ".keel/skills/ship/SKILL.md": skill})
    write_files(project, {"pkg/a": "in pkg " * 100, "pinned": "pinned text " * 100})
    calls = [Call("read", filePath=name) for name in ("pkg/a", "pinned")]
    model.script([*calls, Call("skill", name="ship")], "Ok.")
    await harness.run_turn(f"See @{big_file(1000)}")
    pinned = next(item for item in await harness.entries(ToolResult) if "pinned" in item.text)
    await harness.session.pin(pinned.position)
    await read_turns(5, tokens=10_500)
    clock(86_400)
    model.allow_new_prefix()
    await read_turns(1)
    text = model.requests[-1].text
    assert all(kept in text for kept in ("Pkg rule.", "Skill body.", "pinned text", "See @file0"))
    assert "in pkg" not in text and "file0....." not in text


async def test_a_read_that_a_later_one_superseded_goes_first(harness, model, project, clock):
    for version in ("old ", "new ", "newer "):
        write_files(project, {"a": version * 400})
        model.script(Call("read", filePath="a"), "Read.")
        await harness.run_turn()
    clock(86_400)
    model.allow_new_prefix()
    model.script("Ok.")
    await harness.run_turn()
    assert [text.startswith(CLEARED) for text in results(model.requests[-1])] == [True, True, False]


async def test_text_that_is_in_view_is_not_sent_twice(harness, model, big_file):
    name = big_file(1000)
    model.script(Call("read", filePath=name), Call("read", filePath=name), "Ok.")
    await harness.run_turn()
    assert model.requests[2].results[0].startswith("[Unchanged")


async def test_a_commands_output_is_bounded_more_tightly_than_a_read(harness, model, big_file):
    name = big_file(5000)
    model.script([Call("read", filePath=name), Call("bash", command=f"cat {name}")], "Ok.")
    await harness.run_turn()
    read, printed = map(len, model.requests[1].results)
    assert printed <= 8192 < 19_000 < read
