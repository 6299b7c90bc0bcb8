"""After any mix of prune, compaction, cancel, crash and model switch, requests are legal.

The scripted model is the judge: a request that it rejects fails the test.
"""

import random
import sqlite3

import pytest

from keel.conversation.entries import Compaction, Prompt, Prune
from keel.locations import data_folder
from tests.support.harness import until, write_files
from tests.support.model import MODELS, Call, Hang, Think
from tests.support.summaries import SUMMARY, asks_for_summary


def lose_the_last_writes(rng):
    """Cut the log off at some point, as a killed process would leave it."""
    with sqlite3.connect(data_folder() / "keel.db") as database:
        database.execute("PRAGMA foreign_keys = ON")
        lost = rng.randint(1, 8)
        database.execute("DELETE FROM entry WHERE id > (SELECT MAX(id) FROM entry) - ?", [lost])


@pytest.mark.parametrize("seed", range(6))
async def test_the_projection_is_always_legal(
    harness, model, project, big_file, set_context_window, clock, seed
):
    rng, hangs = random.Random(seed), []
    names = [big_file(rng.choice([50, 1500, 3000])) for _ in range(30)]
    set_context_window(20_000)

    def answer(request):
        if asks_for_summary(request):
            blocks = [rng.choice([SUMMARY, SUMMARY, SUMMARY, ""])]
        else:
            calls = [Call("read", filePath=rng.choice(names)) for _ in range(rng.randint(0, 3))]
            blocks = [Think("Hm."), *["So. " * rng.choice([1, 700])] * rng.randint(0, 1), *calls]
        if rng.random() < 0.12:
            hangs.append(Hang(blocks))
            return hangs[-1]
        return blocks

    model.window, model.default_reply = 20_000, answer
    model.allow_new_prefix(None)
    happened = set()
    for turn in range(25):
        hangs.clear()
        clock(rng.choice([1, 1, 86_400]))
        if rng.random() < 0.3:
            write_files(project, {"AGENTS.md": f"Rule {turn}."})
        if rng.random() < 0.15 and harness.session_id and await harness.entries(Prompt):
            await harness.session.compact()
        else:
            await harness.send(f"Request {turn}.", model=rng.choice([*MODELS.values()]))
        await until(lambda: hangs or not harness.runtime.is_running(harness.session_id))
        await harness.cancel()
        ended = await harness.wait()
        assert ended.outcome != "failed" or "largest parts" in ended.message
        happened |= {type(entry) for entry in await harness.entries()}
        if rng.random() < 0.3:
            await harness.restart()
            lose_the_last_writes(rng)
    assert {Prune, Compaction} <= happened
    assert len({request.wire for request in model.requests}) == 3
