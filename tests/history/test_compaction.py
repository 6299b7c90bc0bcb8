import pytest

from keel.conversation.entries import (
    Compaction,
    CompactionDue,
    CompactionFailed,
    ContextWindowLearned,
    Epoch,
    Prompt,
    Todo,
    Todos,
)
from tests.support.harness import until, write_files
from tests.support.model import Call, Fail, Hang, Reply, Think, Usage
from tests.support.summaries import SUMMARY, asks_for_summary, script_with_summaries, summaries

HEADINGS = "Goal,Constraints & Preferences,Progress,Done,In Progress,Blocked,Key Decisions"


@pytest.fixture
def talk(harness, model):
    async def talk(count, tokens=10):
        for n in range(count):
            model.script([Think("Hm."), f"Answer {n}." + "." * 4 * tokens])
            await harness.run_turn(f"Request {n}.")

    return talk


async def compact(harness, focus=""):
    await harness.session.compact(focus)
    return await harness.wait()


async def test_while_the_cache_is_warm_the_request_is_the_last_plus_one_instruction(
    harness, model, wire, talk
):
    await talk(4)
    model.script(SUMMARY, "Ok.")
    await compact(harness, "the parser")
    last, asking = model.requests[-2:]
    assert asking.prompt[: len(last.prompt)] == last.prompt
    assert [message.role for message in asking.messages[len(last.messages) :]] == [
        "assistant",
        "user",
    ]
    for heading in [*HEADINGS.split(","), "Next Steps", "Critical Context", "Relevant Files"]:
        assert f"# {heading}\n" in asking.latest
    assert "the parser" in asking.latest

    model.allow_new_prefix()
    await harness.run_turn("Next.")
    after = model.requests[-1]
    assert SUMMARY.strip() in after.messages[0].text
    assert [f"Request {n}." in after.text for n in range(4)] == [False, False, True, True]
    assert after.reasoning == []
    assert (await harness.entries(Epoch))[-1].reason == "the history was compacted"


async def test_a_call_in_the_reply_to_a_summary_request_is_not_run(harness, model, project, talk):
    await talk(3)
    model.script(["First this.", Call("write", filePath="a", content="x")], SUMMARY)
    await compact(harness)
    assert not list(project.iterdir())
    assert model.requests[-1].tools == []
    assert (await harness.entries(Compaction))[0].summary == SUMMARY.strip()


async def test_when_cold_a_flattened_copy_is_sent_and_the_last_summary_is_updated(
    harness, model, big_file, talk, clock
):
    await talk(3)
    model.script("## Goal\n- The first summary.")
    await compact(harness)
    model.allow_new_prefix()
    model.script(Call("read", filePath=big_file(3000)), "Read.")
    await harness.run_turn()
    await talk(2)
    clock(86_400)
    model.script(SUMMARY)
    await compact(harness)
    flat = model.requests[-1]
    assert (flat.tools, len(flat.messages)) == ([], 1)
    assert "The first summary." in flat.text and "Update it" in flat.text
    assert 1900 < len(flat.text.partition("[Result] ")[2].partition("\n\n")[0]) <= 2000
    assert b"cache_control" not in flat.raw


async def test_when_the_fixed_context_does_not_fit_it_stops_and_names_the_largest(
    harness, model, project, set_context_window
):
    set_context_window(8000)
    write_files(project, {"AGENTS.md": "- A rule.\n" * 3000})
    for _ in range(2):
        assert "largest parts: AGENTS.md (7,5" in await harness.run_failing_turn()
    assert model.requests == []


async def test_a_prompt_that_is_too_large_does_not_block_the_next(
    harness, model, set_context_window
):
    set_context_window(8000)
    model.window, model.default_reply = 8000, script_with_summaries()
    assert "largest parts: your prompt" in await harness.run_failing_turn("word " * 10_000)
    await harness.run_turn("A short one.")
    assert model.requests[-1].latest.endswith("A short one.")


async def test_after_a_summary_call_is_too_long_a_smaller_one_succeeds(harness, model, talk):
    await talk(6, tokens=3000)
    model.window = 4000
    model.default_reply = script_with_summaries()
    await compact(harness)
    assert len(model.take_rejections()) >= 2
    assert len(await harness.entries(Compaction)) == 1


@pytest.mark.parametrize("bad", ["empty", "cut off", "cancelled", "failed"])
async def test_a_bad_summary_changes_nothing(harness, model, talk, bad):
    await talk(3)
    hang = Hang(["## Go"])
    replies = {"empty": [], "cut off": Reply(["## Go"], stop="length"), "failed": Fail(403, "No")}
    model.script(replies.get(bad, hang), "Ok.")
    await harness.session.compact()
    if bad == "cancelled":
        await until(hang.reached.is_set)
        await harness.cancel()
    await harness.wait()
    await harness.run_turn()
    assert "Request 0." in model.requests[-1].text and "## Go" not in model.requests[-1].text
    assert (len(await harness.entries(CompactionFailed)), await harness.entries(Compaction)) == (
        1,
        [],
    )


async def test_what_must_survive_is_carried_whatever_the_summary_says(
    harness, model, project, talk
):
    write_files(project, {"AGENTS.md": "Root rule.", "pkg/AGENTS.md": "Pkg rule.", "pkg/a": "old"})
    write_files(
        project, {".keel/skills/ship/SKILL.md": "---\ndescription: Ships it\n---\nSkill body."}
    )
    edit = Call("edit", filePath="pkg/a", oldString="old", newString="new")
    model.script([Call("read", filePath="pkg/a"), Call("skill", name="ship")], edit, "Ok.")
    await harness.run_turn("Never use tabs.")
    await harness.session.pin()
    log = (await harness.session.state()).log
    log.lock()
    log.append(Todos((Todo("Write the docs", "pending"),)))
    log.unlock()
    model.script("Planning.")
    await harness.run_turn(agent="plan")
    await talk(2)
    model.script(SUMMARY, "Ok.")
    await compact(harness)
    await harness.restart()
    model.allow_new_prefix()
    await harness.run_turn()
    kept = [
        "Root rule.",
        "Pkg rule.",
        "Ships it",
        "Skill body.",
        "Never use tabs.",
        "Write the docs",
    ]
    text = model.requests[-1].text
    assert [text.count(item) for item in kept] == [1] * len(kept)
    assert "Files you changed: pkg/a" in text and "You are now in plan mode" in text
    assert list((await harness.entries(Compaction))[0].files) == [str(project / "pkg/a")]


async def test_rules_that_no_longer_fit_are_dropped_and_return_on_a_touch(
    harness, model, project, talk, set_context_window
):
    set_context_window(40_000)
    for name in "abc":
        write_files(project, {f"{name}/AGENTS.md": f"Of {name}. " + "." * 6000, f"{name}/x": ""})
        model.script(Call("read", filePath=f"{name}/x"), "Ok.")
        await harness.run_turn()
    await talk(2)
    model.script(SUMMARY, Call("read", filePath="a/x"), "Ok.")
    await compact(harness)
    model.allow_new_prefix()
    await harness.run_turn()
    assert [f"Of {name}." in model.requests[-2].text for name in "abc"] == [False, True, True]
    assert "Of a." in model.requests[-1].latest


async def test_a_turn_that_is_compacted_goes_on_with_its_request_word_for_word(
    harness, model, wire, big_file, set_context_window
):
    set_context_window(20_000, compaction={"prune": False})
    model.window = 20_000
    model.script("A is done.")
    await harness.run_turn("Request A.")
    reads = [[Call("read", filePath=big_file(1000)) for _ in "12"] for _ in range(10)]
    model.default_reply = script_with_summaries(*reads)
    model.allow_new_prefix(None)
    await harness.run_turn("Request B,  exactly\nso.")
    last = model.requests[-1]
    prompts = [piece.text for m in last.messages if m.role == "user" for piece in m.of("text")]
    assert prompts[-1] == "Request B,  exactly\nso."
    assert "Request A." not in last.text and len(summaries(model)) == 1
    assert len(model.requests) == 1 + 11 + 1


async def test_a_crash_after_the_marker_is_harmless(harness, model, talk):
    await talk(3)
    log = (await harness.session.state()).log
    log.lock()
    log.append(CompactionDue("user"))
    log.unlock()
    await harness.restart()
    model.script(SUMMARY, "Ok.")
    model.allow_new_prefix()
    await harness.run_turn("After the crash.")
    assert model.requests[-1].latest == "After the crash."


async def test_compact_during_a_turn_waits_for_the_boundary(harness, model, talk):
    await talk(3)
    hang = Hang([Call("glob", pattern="*")])
    model.script(hang, SUMMARY, "Ok.")
    model.allow_new_prefix()
    await harness.send("Look.")
    await until(hang.reached.is_set)
    await harness.session.compact()
    hang.release()
    assert (await harness.wait()).outcome == "done"
    assert model.requests[-1].results == ["No files match."]


@pytest.mark.parametrize(
    ("wire", "refusal", "limit"),
    [
        ("messages", "prompt is too long: 13000 tokens > 12000 maximum", 12_000),
        ("chat", "This model's maximum context length is 12000 tokens.", 12_000),
        (
            "chat",
            "request (13000 tokens) exceeds the available context size (12000 tokens)",
            12_000,
        ),
        ("responses", "Your input exceeds the context window of this model.", None),
        ("chat", "Bad request", None),
    ],
    indirect=["wire"],
)
async def test_an_overflow_compacts_retries_once_and_is_remembered(
    harness, model, wire, talk, set_context_window, refusal, limit
):
    set_context_window(20_000)
    await talk(4, tokens=3000)
    model.script(Fail(400, refusal), SUMMARY, "Ok.")
    await harness.run_turn()
    [learned] = await harness.entries(ContextWindowLearned)
    assert learned.tokens == limit or (limit is None and 12_000 < learned.tokens < 15_000)
    await harness.restart()
    assert (await harness.context_report()).window == learned.tokens


async def test_a_second_overflow_in_a_row_ends_the_turn(harness, model, talk):
    await talk(4, tokens=3000)
    too_long = Fail(400, "prompt is too long")
    model.script(too_long, SUMMARY, too_long)
    assert "largest parts" in await harness.run_failing_turn()


async def test_other_errors_cause_no_compaction(harness, model, talk):
    await talk(3)
    limit = "Rate limit: 30,000 input tokens per minute exceeded; reduce the prompt length"
    model.script(Fail(429, limit, headers={"retry-after": "0"}), Fail(400, "Bad request"))
    assert "Bad request" in await harness.run_failing_turn()
    assert await harness.entries(CompactionDue) == []


async def test_reported_usage_drives_compaction_where_it_is_above_the_estimate(
    harness, model, talk, set_context_window
):
    set_context_window(100_000)
    await talk(2)
    model.script(Reply(["Dense."], usage=Usage(fresh=90_000, output=5)), SUMMARY, "Ok.")
    await harness.run_turn()
    model.allow_new_prefix()
    await harness.run_turn()
    assert (await harness.entries(Compaction))[0].reason == "window"


async def test_a_4k_window_without_usage_works_for_a_long_time(
    harness, model, big_file, set_context_window
):
    set_context_window(4096)
    moves = [Call("read", filePath=big_file(2000)) if n % 3 else "So. " * 200 for n in range(45)]
    answer = script_with_summaries(*moves)
    model.window, model.default_reply = 4096, lambda seen: Reply([answer(seen)], usage=None)
    model.allow_new_prefix(None)
    for _ in range(15):
        await harness.run_turn(model="local/scripted")
    assert len(await harness.entries(Compaction)) >= 2


@pytest.mark.parametrize("economy", [True, False])
async def test_a_summary_to_save_money_comes_only_between_turns(harness, model, configure, economy):
    configure(compaction={"economy": economy, "economy_tokens": 30_000})
    steps = [["Words. " * 500, Call("glob", pattern=str(n))] for n in range(70)]
    model.default_reply = script_with_summaries(*steps)
    await harness.run_turn()
    assert summaries(model) == []
    model.allow_new_prefix(int(economy))
    await harness.run_turn("Next.")
    assert [item.reason for item in await harness.entries(Compaction)] == ["price"] * economy
    assert not asks_for_summary(model.requests[-1])


async def test_nearing_a_higher_price_tier_triggers_compaction(harness, model, configure):
    configure(compaction={"economy_tokens": 500_000})
    steps = [["Words. " * 5000, Call("glob", pattern=str(n))] for n in range(10)]
    model.default_reply = script_with_summaries(*steps)
    await harness.run_turn(model="anthropic/claude-haiku-5-5")
    model.allow_new_prefix()
    await harness.run_turn("Next.")
    assert [item.reason for item in await harness.entries(Compaction)] == ["price"]
    assert len(await harness.entries(Prompt)) == 2


async def test_many_large_results_of_one_step_are_bounded_together(
    harness, model, big_file, set_context_window
):
    set_context_window(32_000)
    model.window = 32_000
    model.script([Call("read", filePath=big_file(6000)) for _ in range(8)], "Ok.")
    await harness.run_turn()
    assert all("More from offset" in result for result in model.requests[1].results)


@pytest.mark.parametrize("obstacle", ["summary", "rules"])
async def test_a_switch_to_a_small_window_sheds_what_no_longer_fits(
    harness, model, project, talk, configure, obstacle
):
    local = model.settings["provider"]["local"] | {"models": {"tiny": {"limit": {"context": 4096}}}}
    configure(provider={"local": local})
    if obstacle == "summary":
        await talk(1)
        model.script("Long. " * 2600)
        await compact(harness)
    else:
        write_files(project, {"pkg/AGENTS.md": "- A rule.\n" * 2800, "pkg/a": ""})
        model.script(Call("read", filePath="pkg/a"), "Ok.")
        await harness.run_turn()
    model.window, model.default_reply = 4096, script_with_summaries()
    model.allow_new_prefix(None)
    await harness.run_turn(model="local/tiny")


async def test_a_learned_limit_gives_way_when_the_server_takes_more(harness, model):
    model.script(Fail(400, "prompt is too long: 1000 tokens > 300 maximum"), "Ok.")
    assert "largest parts" in await harness.run_failing_turn()
    await harness.run_turn()
    assert (await harness.context_report()).window == 1_000_000


async def test_a_flat_summary_request_holds_the_running_request(harness, model, talk):
    await talk(3, tokens=3000)
    model.script(Fail(400, "prompt is too long"), SUMMARY, "Ok.")
    await harness.run_turn("Request B.")
    assert "<request-in-progress>\nRequest B." in summaries(model)[0].text


async def test_compacting_twice_says_that_there_is_nothing_more(harness, model, talk):
    await talk(1)
    model.script(SUMMARY)
    for _ in range(2):
        assert (await compact(harness)).outcome == "done"
    assert "nothing to compact" in harness.notices[0]


async def test_one_bad_summary_does_not_doom_a_long_turn(
    harness, model, big_file, set_context_window
):
    set_context_window(20_000, compaction={"prune": False})
    answer, bad = (
        script_with_summaries(*(Call("read", filePath=big_file(1500)) for _ in range(16))),
        [[]],
    )
    model.window = 20_000
    model.default_reply = lambda seen: bad.pop() if bad and asks_for_summary(seen) else answer(seen)
    model.allow_new_prefix(None)
    await harness.run_turn()
    assert len(await harness.entries(CompactionFailed)) == 1
