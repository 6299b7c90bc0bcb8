import re

import pytest

from keel.conversation.events import Streamed
from tests.support.editor import Answer
from tests.support.model import Call, Hang, Reply, Usage
from tests.support.window import until


def lifetime(request):
    return set(re.findall(r'"ttl":"(\w+)"', request.raw.decode()))


def uncached(tokens=20_000):
    return Reply(["Ok."], usage=Usage(fresh=tokens, output=10))


async def ledger(window):
    return (await window.session.state()).ledger


@pytest.mark.parametrize(
    ("wire", "pause", "short", "long"),
    [("messages", 600, "5m", "1h"), ("responses", 3000, "30m", "12h")],
    indirect=["wire"],
)
async def test_the_long_lifetime_is_bought_for_those_who_pause(
    window, model, wire, clock, big_file, pause, short, long
):
    model.otherwise = "Ok."
    await window.say(f"@{big_file(10_000)}")
    for _ in range(6):
        await window.say()
    assert [lifetime(request) for request in model.requests] == [{short}] * 7
    for _ in range(3):
        clock(pause)
        await window.say()
    assert lifetime(model.requests[-1]) == {long}


async def test_the_ledger_names_the_reason_for_each_miss(window, model, clock, configure, big_file):
    model.otherwise = uncached()
    await window.say()
    model.script(Reply(["Ok."], usage=Usage(fresh=100, cache_read=20_000, cache_write=50)))
    await window.say()
    await window.say()
    clock(4000)
    await window.say()
    configure(system="New.")
    model.allow_new_prefix()
    await window.say()
    await window.say(model="anthropic/claude-sonnet-5-5")
    await window.restart()
    lines = (await ledger(window)).lines
    misses = [None, None, "unexplained", "expired", "new epoch", "model switch"]
    assert [line.miss for line in lines] == misses
    assert lines[1].cost == pytest.approx((100 * 4 + 20_000 * 0.2 + 50 * 5) / 1e6)
    assert (await window.report()).ledger == tuple(lines)


async def test_a_cache_that_never_hits_gets_one_warning_and_its_key_is_constant(window, model):
    model.otherwise = uncached()
    for _ in range(3):
        await window.say(model="openai/gpt-6.2-sol")
    assert len(window.notices) == 1 and "no cached tokens" in window.notices[0]
    await window.say()
    assert len(window.notices) == 1
    await window.restart()
    await window.say()
    assert len({request.body["prompt_cache_key"] for request in model.requests}) == 1


async def test_the_spending_cap_pauses_and_asks(window, model, configure):
    configure(spending_cap=1)
    costly = Reply([Call("glob", pattern="*")], usage=Usage(fresh=150_000))
    model.script(*(Reply([Call("glob", pattern=str(n))], usage=costly.usage) for n in range(4)))
    answers = iter(["Go on", "Stop"])
    window.desk.answer = lambda question: Answer(next(answers))
    assert "cost $2.40" in await window.fail()
    assert [each.title[:27] for each in window.desk.questions] == [
        "This session has cost $1.20",
        "This session has cost $2.40",
    ]


async def test_a_cancelled_reply_is_in_the_ledger_as_an_estimate(window, model):
    model.script(Hang(["Half"]))
    await window.send("Go.")
    await until(lambda: window.heard(Streamed))
    await window.cancel()
    [line] = (await ledger(window)).lines
    assert line.usage.estimated and line.cost > 0
