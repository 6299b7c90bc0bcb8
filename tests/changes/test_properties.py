"""Random work by the agent, with and without the user working in between."""

import itertools
import random
from collections import Counter

import pytest

from tests.support.changes import bash, commit, edit, tree
from tests.support.harness import until, write_files
from tests.support.model import Call
from tests.survival.sizes import SEED, size

NAMES = ("a", "b", "c", "dir", "dir/d", "dir/e", "dir/sub", "dir/sub/f", "other", "other/g")
TEXT_FILES = ("a", "b", "dir/d", "dir/sub/f")


class Agent:
    """Makes random calls. Each line that it writes is unique, and begins with `agent`."""

    def __init__(self, chance, project):
        self.chance, self.project, self.numbers = chance, project, itertools.count()
        files = {name: "".join(f"old {name} {n}\n" for n in range(15)) for name in TEXT_FILES}
        write_files(project, files | {"c": b"\0\xff", "b": files["b"].replace("\n", "\r\n")})
        if chance.random() < 0.5:
            commit(project)

    def text_files(self):
        found = sorted(tree(self.project).items())
        return {
            name: data.decode().splitlines()
            for name, (mode, data) in found
            if mode[0] == "-" and data and b"\0" not in data
        }

    def call(self):
        choose, line = self.chance.choice, f"agent {next(self.numbers)}"
        name, other = self.chance.sample(NAMES, 2)
        calls = [
            Call("write", filePath=name, content=f"{line}\n"),
            Call("remove", filePath=name),
            Call("remove", filePath=name, moveTo=other),
            bash(f"mv -T {name} {other}"),
            bash(f"rm -r {name}"),
            bash(f"mkdir -p {name}"),
            bash(f"chmod {choose(['700', '750', '755'])} {name}"),
            bash(f"ln -sT {choose(['missing', 'nowhere/else'])} {name}"),
            bash(f"test -L {name} || printf '\\0{line}' > {name}"),
        ]
        if files := self.text_files():
            old = choose(files[path := choose(list(files))])
            calls += 3 * [edit(old, choose([line, f"{old}\n{line}"]), path)]
            calls += 2 * [
                bash(f"sed -i '{self.chance.randint(1, 15)}{choose([f'a {line}', 'd'])}' {path}")
            ]
        return choose(calls)


@pytest.mark.parametrize("seed", range(SEED, SEED + size(6, 300)))
async def test_edits_and_commands_are_undone_and_redone_exactly(harness, turn, undo, project, seed):
    agent = Agent(random.Random(seed), project)
    states = [tree(project)]
    for _ in range(5):
        await turn(*(agent.call() for _ in range(agent.chance.randint(1, 5))))
        states.append(tree(project))
    await harness.restart()
    positions = [prompt.position for prompt in await harness.session.prompts()]
    stops = sorted({0, *agent.chance.sample(range(5), 2)}, reverse=True)
    for stop in stops:
        assert (await undo(to=positions[stop])).conflicts == ()
        assert tree(project) == states[stop]
    for stop in [*reversed(stops[:-1]), 5]:
        assert (await harness.session.redo()).conflicts == ()
        assert tree(project) == states[stop]
    assert (await harness.keel.changes.revert()).conflicts == ()
    assert files_in(tree(project)) == files_in(states[0])


def files_in(state):
    return {name: entry for name, entry in state.items() if entry[0][0] != "d"}


def lines_by(author, project):
    texts = (data for mode, data in tree(project).values() if mode[0] == "-")
    lines = (line.strip(b"\0") for text in texts for line in text.splitlines())
    return Counter(line for line in lines if line.startswith(author))


@pytest.mark.parametrize("seed", range(SEED, SEED + size(8, 400)))
async def test_undo_keeps_all_of_the_users_work_or_changes_nothing(
    harness, open_harness, model, turn, undo, project, tmp_path, seed
):
    agent, window = Agent(chance := random.Random(seed), project), open_harness()
    history, numbers = await window.runtime.changes(), itertools.count()

    async def user_works(in_editor):
        line = f"user {next(numbers)}"
        if not (files := agent.text_files()):
            return
        lines = files[name := chance.choice(list(files))]
        path, index = project / name, chance.randrange(len(lines))
        replaces = chance.random() < 0.5 and not lines[index].startswith("user")
        lines[index : index + replaces] = [line]
        text = "".join(f"{line}\n" for line in lines)
        if in_editor:
            window.editor.type(path, text)
            await window.editor.save(path)
            window.editor.buffers.closed(path)
            await history.checkpoints.catch_up([])
        elif (kind := chance.random()) < 0.7:
            path.write_text(text)
        elif kind < 0.8:
            path.rename(project / f"moved {line}")
        elif not any(old.startswith("user") for old in lines[:index] + lines[index + 1 :]):
            path.unlink()
            path.write_text(f"{line}\n")

    if chance.random() < 0.5:
        await turn(bash("sleep 600", background=True))
    for round in range(3):
        await turn(*(agent.call() for _ in range(chance.randint(1, 3))))
        await user_works(in_editor=chance.random() < 0.3)
        if chance.random() < 0.3:
            reached, opened = tmp_path / f"reached {round}", tmp_path / f"opened {round}"
            model.script(
                bash(f"touch '{reached}'; until [ -e '{opened}' ]; do sleep .01; done"), "Ok."
            )
            await harness.send("Wait.")
            await until(reached.exists)
            await user_works(in_editor=True)
            opened.touch()
            await harness.wait()

    before, work = tree(project), lines_by(b"user", project)
    if (result := await undo(to=0)).is_blocked:
        assert tree(project) == before
        result = await undo(to=0, skip_conflicts=True)
    assert not work - lines_by(b"user", project)
    assert (
        max(lines_by(b"old", project).values(), default=1) == 1 or result.conflicts or result.left
    )
    if not (result.conflicts or result.left or any(name.startswith("moved") for name in before)):
        assert not lines_by(b"agent", project)
    assert (await harness.session.redo()).conflicts == ()
    assert tree(project) == before
