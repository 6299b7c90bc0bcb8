import random
import string

from keel.changes.regions import DEEPEST, Region, every, reversed_where, with_change
from keel.conversation.entries import Epoch
from keel.locations import data_folder
from tests.support.model import Call, Reply
from tests.support.window import write
from tests.survival.sizes import SEED, size


async def stored_bytes(window):
    (await window.runtime.store()).database.pragma("wal_checkpoint(TRUNCATE)")
    return bytes_on_disk()


def bytes_on_disk():
    return sum(path.stat().st_size for path in data_folder().glob("keel.db*"))


def words(chance, count):
    return " ".join("".join(chance.choices(string.ascii_lowercase, k=9)) for _ in range(count))


async def test_a_reply_in_ten_thousand_chunks_is_stored_once(model, window):
    model.script("Hello.", Reply(words(random.Random(SEED), 10_000), chunk=10))
    await window.say()
    before = await stored_bytes(window)
    await window.say()
    assert 90_000 < await stored_bytes(window) - before < 150_000


async def test_edits_and_undos_of_a_big_file_keep_few_copies_of_it(model, window, project):
    edits, text = size(12, 300), "count = 0\n" + "a line of filling\n" * 10_000
    write(project, {"big.txt": text})
    model.script(Call("read", filePath="big.txt", limit=1), "Read.")
    model.allow_new_prefix(None)
    await window.say()
    before = await stored_bytes(window)
    for n in range(edits):
        edit = Call("edit", filePath="big.txt", oldString=f"= {n}\n", newString=f"= {n + 1}\n")
        model.script(edit, "Edited.")
        await window.say()
        model.forget()
        if n % 3 == 0:
            await window.session.undo()
            await window.session.redo()
    assert (project / "big.txt").read_text().startswith(f"count = {edits}\n")
    # A redo needs the text on both sides of its undo, and pages that were freed stay in the file.
    assert await stored_bytes(window) - before < 7 * len(text) + 5000 * edits
    await window.session.undo(to=0)
    assert (project / "big.txt").read_text() == text


def test_changes_to_one_place_nest_only_so_deep_and_all_go_back():
    regions = ()
    for n in range(600):
        regions = with_change(regions, f"{n}\n", f"{n + 1}\n", Region(n, turn=n))
    assert len(list(every(regions))) == DEEPEST
    for since in (0, 601 - DEEPEST, 599):
        text, _, _ = reversed_where(regions, "600\n", lambda r, since=since: r.turn >= since)
        assert text == f"{since}\n"


async def test_epochs_share_what_they_repeat(model, window, project, configure):
    write(project, {"AGENTS.md": words(random.Random(SEED), 2000)})
    model.otherwise, epochs = "Done.", size(12, 200)
    model.allow_new_prefix(None)
    await window.say()
    before = await stored_bytes(window)
    for number in range(epochs):
        configure(system=f"Be {('brief', 'thorough')[number % 2]}.")
        await window.say()
        model.forget()
    assert await stored_bytes(window) - before < 20_000 + 2000 * epochs
    written = await window.entries(Epoch)
    await window.restart()
    assert await window.entries(Epoch) == written
    assert len(written) == epochs + 1


async def test_deleting_sessions_shrinks_the_file_and_its_index(model, open_window):
    chance, kept, *others = random.Random(SEED), *(open_window() for _ in range(4))
    model.script("A walrus.")
    await kept.say()
    before = await stored_bytes(kept)
    for window in others:
        model.script(Reply(words(chance, 20_000), chunk=10_000))
        await window.say()
    assert await window.keel.sessions.search("walrus", None)
    assert await stored_bytes(kept) > before + 1_500_000
    for window in others:
        await window.keel.sessions.delete(window.session_id)
    assert bytes_on_disk() < before + 30_000
    assert await window.keel.sessions.search("walrus", None)


async def test_totals_are_kept_and_only_new_entries_are_read(model, window):
    model.otherwise = "Done."
    for requests in (1, 2):
        await window.say()
        totals = await window.keel.sessions.totals(window.session_id)
        ledger = (await window.session.state()).ledger
        assert (totals.requests, totals.spent) == (requests, ledger.spent)
    (await window.runtime.store()).database.execute_sql("UPDATE entry SET body = x'00'")
    assert await window.keel.sessions.totals(window.session_id) == totals
