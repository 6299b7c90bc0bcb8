import random
import string

from keel.conversation.entries import Epoch
from keel.locations import data_folder
from tests.support.calls import edit
from tests.support.harness import write_files
from tests.support.model import Call, Reply
from tests.survival.sizes import SEED, size


async def stored_bytes(harness):
    (await harness.runtime.store()).database.pragma("wal_checkpoint(TRUNCATE)")
    return bytes_on_disk()


def bytes_on_disk():
    files = [*data_folder().glob("keel.db*"), *data_folder().glob("contents/*/*")]
    return sum(path.stat().st_size for path in files)


def words(chance, count):
    return " ".join("".join(chance.choices(string.ascii_lowercase, k=9)) for _ in range(count))


async def test_a_reply_in_ten_thousand_chunks_is_stored_once(model, harness):
    model.script("Hello.", Reply(words(random.Random(SEED), 10_000), chunk=10))
    await harness.run_turn()
    before = await stored_bytes(harness)
    await harness.run_turn()
    assert 90_000 < await stored_bytes(harness) - before < 150_000


async def test_edits_and_undos_of_a_big_file_keep_few_copies_of_it(model, harness, project):
    edits, text = size(12, 300), "count = 0\n" + "a line of filling\n" * 10_000
    write_files(project, {"big.txt": text})
    model.script(Call("read", filePath="big.txt", limit=1), "Read.")
    model.allow_new_prefix(None)
    await harness.run_turn()
    before = await stored_bytes(harness)
    for n in range(edits):
        model.script(edit(f"= {n}\n", f"= {n + 1}\n", "big.txt"), "Edited.")
        await harness.run_turn()
        model.forget()
        if n % 3 == 0:
            await harness.session.undo()
            await harness.session.redo()
    assert (project / "big.txt").read_text().startswith(f"count = {edits}\n")
    # Each version is kept once and compressed, however often it is undone and redone.
    assert await stored_bytes(harness) - before < 7 * len(text) + 5000 * edits
    await harness.session.undo(to=0)
    assert (project / "big.txt").read_text() == text


async def test_many_changes_to_one_line_go_back_to_any_prompt(model, harness, project):
    prompts, steps = 3, size(5, 200)
    write_files(project, {"a": "0\n"})
    for first in range(0, prompts * steps, steps):
        model.script(*(edit(f"{n}\n", f"{n + 1}\n") for n in range(first, first + steps)), "Ok.")
        await harness.run_turn()
    for number in reversed(range(prompts)):
        await harness.session.undo()
        assert (project / "a").read_text() == f"{number * steps}\n"


async def test_epochs_share_what_they_repeat(model, harness, project, configure):
    write_files(project, {"AGENTS.md": words(random.Random(SEED), 2000)})
    model.default_reply, epochs = "Done.", size(12, 200)
    model.allow_new_prefix(None)
    await harness.run_turn()
    before = await stored_bytes(harness)
    for number in range(epochs):
        configure(system=f"Be {('brief', 'thorough')[number % 2]}.")
        await harness.run_turn()
        model.forget()
    assert await stored_bytes(harness) - before < 20_000 + 2000 * epochs
    written = await harness.entries(Epoch)
    await harness.restart()
    assert await harness.entries(Epoch) == written
    assert len(written) == epochs + 1


async def test_deleting_sessions_shrinks_the_file_and_its_index(model, open_harness):
    chance, kept, *others = random.Random(SEED), *(open_harness() for _ in range(4))
    model.script("A walrus.")
    await kept.run_turn()
    before = await stored_bytes(kept)
    for harness in others:
        model.script(Reply(words(chance, 20_000), chunk=10_000))
        await harness.run_turn()
    assert await harness.keel.sessions.search("walrus", None)
    assert await stored_bytes(kept) > before + 1_500_000
    for harness in others:
        await harness.keel.sessions.delete(harness.session_id)
    assert bytes_on_disk() < before + 30_000
    assert await harness.keel.sessions.search("walrus", None)


async def test_totals_are_kept_and_only_new_entries_are_read(model, harness):
    model.default_reply = "Done."
    for requests in (1, 2):
        await harness.run_turn()
        totals = await harness.keel.sessions.totals(harness.session_id)
        ledger = (await harness.session.state()).ledger
        assert (totals.requests, totals.spent) == (requests, ledger.spent)
    (await harness.runtime.store()).database.execute_sql("UPDATE entry SET body = x'00'")
    assert await harness.keel.sessions.totals(harness.session_id) == totals
