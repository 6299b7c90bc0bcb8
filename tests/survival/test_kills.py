import itertools
import json
import random
import re
import signal
import subprocess
import sys
from pathlib import Path

import pytest

from keel.conversation.entries import Prompt, Undo
from keel.conversation.entries import Reply as StoredReply
from keel.workspace.disk import clean_up_interrupted_write, write_atomically
from tests.support.file_tree import file_tree
from tests.support.harness import Harness, write_files
from tests.support.model import Call, Reply, Think
from tests.support.summaries import SUMMARY, asks_for_summary
from tests.survival.sizes import SEED, size
from tests.survival.victim import PLACES

FILES = ("plain.txt", "linked.txt")
SPARE_FILES = {f"project/spare/{n}": f"spare {n}\n" for n in range(10)}
COMMAND = (
    "echo {0} >> ../ran; echo {0} >> notes.txt; set -- spare/*; "
    'mkdir new-{0}; mv "$1" new-{0}; rm "$2"; chmod +x "$3"'
)
WHOLE = re.compile(r"version \d+\n(?:filling\n){20}end\n")


def version(number):
    return f"version {number}\n" + "filling\n" * 20 + "end\n"


def busy_agent():
    numbers = itertools.count(1)

    def answer(request):
        if asks_for_summary(request):
            return SUMMARY
        if request.results:
            return Reply([Think("That went well."), "All of it is done now."], chunk=8)
        number = next(numbers)
        return [
            *(Call("read", filePath=name) for name in FILES),
            *(Call("write", filePath=name, content=version(number)) for name in FILES),
            Call("bash", command=COMMAND.format(number)),
        ]

    return answer


def prepared(folder):
    write_files(
        folder, {"acknowledged": "", "ran": ""} | {f"project/{n}": version(0) for n in FILES}
    )
    write_files(folder, SPARE_FILES | {"project/notes.txt": "notes\n"})
    (folder / "other-name").hardlink_to(folder / "project/linked.txt")
    (folder / "original").write_text(json.dumps(file_tree(folder / "project")))
    return str(folder)


@pytest.fixture
def victim(model):
    model.default_reply = busy_agent()
    model.allow_new_prefix(None)
    with subprocess.Popen(
        [sys.executable, "-m", "tests.survival.victim"],
        cwd=Path(__file__).parents[2],
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        text=True,
    ) as process:

        def order(line):
            print(line, file=process.stdin, flush=True)
            return json.loads(process.stdout.readline())

        yield order


def noted_files(folder, name):
    return json.loads((folder / name).read_text())


async def recover(folder):
    harness, project = Harness(folder / "project"), folder / "project"
    acknowledged = (folder / "acknowledged").read_text().split()
    store = await harness.runtime.store()
    assert store.file.notice is None
    assert store.database.pragma("integrity_check") == "ok"
    assert WHOLE.fullmatch((project / "plain.txt").read_text())
    harness.session_id = next((info.id for info in await harness.keel.sessions.recent()), None)
    if (folder / "before-undo").exists():
        await harness.keel.changes.pending()
        entries = (await harness.session.state()).log.entries
        is_undone = any(isinstance(entry, Undo) for entry in entries)
        assert ("Last." not in [p.text for p in await harness.entries(Prompt)]) == is_undone
        expected = noted_files(folder, "before-last" if is_undone else "before-undo")
        assert file_tree(project) == expected
    if await harness.keel.turns.interrupted():
        assert await harness.keel.turns.offer_to_continue()
        assert (await harness.wait()).outcome == "done"
    if harness.session_id:
        assert store.inbox(harness.session_id) == []
        session = await harness.session.state()
        logged = [entry.text for entry in session.log.entries if isinstance(entry, Prompt)]
        assert logged[: len(acknowledged)] == acknowledged
        assert len(logged) == len(set(logged))
        messages = [
            entry for entry in session.log.branch if isinstance(entry, Prompt | StoredReply)
        ]
        assert messages[-1].is_completed_step and not messages[-1].calls
        undone = await harness.session.undo(to=0)
        assert (undone.conflicts, undone.left) == ((), ())
    else:
        assert acknowledged == []
    assert file_tree(project) == noted_files(folder, "original")
    assert (folder / "other-name").samefile(project / "linked.txt")
    await harness.run_turn("Again.")
    ran = (folder / "ran").read_text().split()
    assert len(ran) == len(set(ran)) > 0
    await harness.keel.close()


@pytest.mark.timeout(size(120, 1800))
async def test_a_kill_at_any_point_loses_nothing(victim, model, tmp_path, monkeypatch):
    counts, chance, killed = victim(prepared(tmp_path / "whole")), random.Random(SEED), 0
    rounds = size(len(PLACES), 500)
    for number, place in zip(range(rounds), itertools.cycle(PLACES)):
        folder, count = tmp_path.resolve() / str(number), chance.randint(1, counts[place])
        print(f"Round {number}: line {count} of those run in {place}")
        ending = victim(json.dumps([prepared(folder), place, count]))
        assert ending in (0, -signal.SIGKILL)
        killed += ending != 0
        monkeypatch.setenv("KEEL_STORE_DIR", str(folder / "store"))
        await recover(folder)
        model.verify()
        model.forget()
    print(f"Killed {killed} of {rounds}")
    assert killed > 0.9 * rounds  # Timers make the count of a few lines vary.


@pytest.mark.parametrize(("found", "left"), [("ne", "new"), ("", "new"), ("mine", "mine")])
def test_half_of_a_linked_file_is_completed_but_the_users_text_stays(
    project, monkeypatch, found, left
):
    path = project / "linked.txt"
    path.write_text("old")
    (project.parent / "other-name").hardlink_to(path)
    with monkeypatch.context() as dying:
        dying.setattr(Path, "unlink", lambda *_, **__: None)
        write_atomically(path, b"new")
    path.write_text(found)
    clean_up_interrupted_write(path)
    assert [file.read_text() for file in project.iterdir()] == [left]
