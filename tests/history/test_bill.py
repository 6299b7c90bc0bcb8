import re

import pytest

from keel.conversation.events import ReplyFragment
from tests.support.editor import Answer
from tests.support.harness import until
from tests.support.model import Call, Hang, Reply, Usage


def lifetime(request):
    return set(re.findall(r'"ttl":"(\w+)"', request.raw.decode()))


def uncached(tokens=20_000):
    return Reply(["Ok."], usage=Usage(fresh=tokens, output=10))


async def ledger(harness):
    return (await harness.session.state()).ledger


@pytest.mark.parametrize(
    ("wire", "pause", "short", "long"),
    [("messages", 600, "5m", "1h"), ("responses", 3000, "30m", "12h")],
    indirect=["wire"],
)
async def test_the_long_cache_lifetime_is_chosen_when_the_user_pauses(
    harness, model, wire, clock, big_file, pause, short, long
):
    model.default_reply = "Ok."
    await harness.run_turn(f"@{big_file(10_000)}")
    for _ in range(6):
        await harness.run_turn()
    assert [lifetime(request) for request in model.requests] == [{short}] * 7
    for _ in range(3):
        clock(pause)
        await harness.run_turn()
    assert lifetime(model.requests[-1]) == {long}


async def test_the_ledger_names_the_reason_for_each_miss(
    harness, model, clock, configure, big_file
):
    model.default_reply = uncached()
    await harness.run_turn()
    model.script(Reply(["Ok."], usage=Usage(fresh=100, cache_read=20_000, cache_write=50)))
    await harness.run_turn()
    await harness.run_turn()
    clock(4000)
    await harness.run_turn()
    configure(system="New.")
    model.allow_new_prefix()
    await harness.run_turn()
    await harness.run_turn(model="anthropic/claude-sonnet-5-5")
    await harness.restart()
    lines = (await ledger(harness)).rows
    misses = [None, None, "unexplained", "expired", "new epoch", "model switch"]
    assert [line.miss for line in lines] == misses
    assert lines[1].cost == pytest.approx((100 * 4 + 20_000 * 0.2 + 50 * 5) / 1e6)
    assert (await harness.context_report()).ledger == tuple(lines)


async def test_a_cache_that_never_hits_gets_one_warning_and_its_key_is_constant(harness, model):
    model.default_reply = uncached()
    for _ in range(3):
        await harness.run_turn(model="openai/gpt-6.2-sol")
    assert len(harness.notices) == 1 and "no cached tokens" in harness.notices[0]
    await harness.run_turn()
    assert len(harness.notices) == 1
    await harness.restart()
    await harness.run_turn()
    assert len({request.body["prompt_cache_key"] for request in model.requests}) == 1


async def test_the_spending_cap_pauses_and_asks(harness, model, configure):
    configure(spending_cap=1)
    costly = Reply([Call("glob", pattern="*")], usage=Usage(fresh=150_000))
    model.script(*(Reply([Call("glob", pattern=str(n))], usage=costly.usage) for n in range(4)))
    answers = iter(["Go on", "Stop"])
    harness.editor.answer = lambda question: Answer(next(answers))
    assert "cost $2.40" in await harness.run_failing_turn()
    assert [item.title[:27] for item in harness.editor.questions] == [
        "This session has cost $1.20",
        "This session has cost $2.40",
    ]


async def test_a_cancelled_reply_is_in_the_ledger_as_an_estimate(harness, model):
    model.script(Hang(["Half"]))
    await harness.send("Go.")
    await until(lambda: harness.events_of(ReplyFragment))
    await harness.cancel()
    [line] = (await ledger(harness)).rows
    assert line.usage.estimated and line.cost > 0
