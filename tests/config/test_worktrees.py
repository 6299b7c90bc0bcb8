"""The git worktrees of a repository share trust, project approvals and memory."""

import hashlib
import os
import shutil
import subprocess

import msgspec
import pytest

from keel.config.findings import TrustItem
from keel.config.trust import TrustStore
from keel.context.sources.memory import MemoryFinder
from keel.locations import data_folder
from keel.store.database import APPROVAL
from tests.support.editor import Answer
from tests.support.harness import write_files
from tests.support.model import Call

CLAIM = TrustItem("keel.json", "sets the shell")


def git(folder, *arguments):
    identity = ["-c", "user.name=A", "-c", "user.email=a@example.com"]
    subprocess.run(["git", *identity, *arguments], cwd=folder, check=True, capture_output=True)


def digest(data):
    return hashlib.sha256(data).hexdigest()


def add_worktree(repository, path):
    git(repository, "worktree", "add", "--detach", path)
    return path


@pytest.fixture
def worktree(project):
    write_files(project, {"keel.json": '{"shell": "/bin/sh"}', "package/a.py": ""})
    git(project, "init")
    git(project, "add", ".")
    git(project, "commit", "-m", "Start")
    return add_worktree(project, project.parent / "feature")


async def test_trust_approvals_and_notes_outlive_the_worktree_that_gave_them(
    open_harness, model, project, worktree
):
    first = open_harness(worktree)
    assert await first.keel.project().ask_for_trust()
    model.script(Call("memory", name="style", content="Tabs."), "Ok.")
    await first.run_turn()
    first.editor.answer = lambda question: Answer("Allow `touch *` for this project")
    model.script(Call("bash", command="touch a"), "Ok.")
    await first.run_turn()
    git(project, "worktree", "remove", "--force", worktree)
    for folder in (project, add_worktree(project, project / ".claude/worktrees/next")):
        harness = open_harness(folder)
        model.script(Call("bash", command="touch b"), "Ok.")
        await harness.run_turn()
        assert harness.editor.questions == []
        assert (folder / "b").exists()
        assert "Tabs." in model.requests[-1].text


async def test_what_version_0_2_stored_under_a_worktree_still_holds(
    open_harness, project, worktree
):
    data = data_folder()
    claim = digest(msgspec.json.encode(CLAIM))[:32]
    write_files(data, {f"trust/{digest(os.fsencode(worktree))[:32]}/{claim}": ""})
    for root in (project, worktree):
        notes = data / "memory" / f"{root.name}-{digest(os.fsencode(root))[:8]}"
        write_files(notes, {"both.md": f"From {root.name}.", f"{root.name}.md": "Own."})
    for folder in (worktree, project):
        harness = open_harness(folder)
        if folder == worktree:
            row = {"folder": os.fsencode(worktree), "permission": "bash", "pattern": "make *"}
            APPROVAL.insert(**row).execute((await harness.runtime.store()).database)
        await harness.new_session()
        [approval] = await harness.session.approvals()
        assert (approval.scope, approval.pattern) == ("project", "make *")
        assert TrustStore(folder).is_trusted(CLAIM)
        assert {note.name: note.read_text() for note in MemoryFinder(folder).notes()} == {
            "both.md": "From project.",
            "both-2.md": "From feature.",
            "project.md": "Own.",
            "feature.md": "Own.",
        }


def test_a_subfolder_shares_with_the_same_subfolder_unless_it_is_a_repository(project, worktree):
    TrustStore(project / "package").grant([CLAIM])
    assert TrustStore(worktree / "package").is_trusted(CLAIM)
    assert not TrustStore(worktree).is_trusted(CLAIM)
    git(project / "package", "init")
    assert not TrustStore(worktree / "package").is_trusted(CLAIM)


def test_the_worktrees_of_a_bare_repository_share(project, worktree):
    git(project.parent, "clone", "--bare", project, "bare.git")
    one, two = (add_worktree(project.parent / "bare.git", project.parent / name) for name in "12")
    TrustStore(one).grant([CLAIM])
    assert TrustStore(two).is_trusted(CLAIM)
    assert not TrustStore(project).is_trusted(CLAIM)


def test_links_may_be_relative(project, worktree):
    write_files(worktree, {".git": "gitdir: ../project/.git/worktrees/feature\r\n"})
    write_files(project, {".git/worktrees/feature/gitdir": "../../../../feature/.git\n"})
    TrustStore(project).grant([CLAIM])
    assert TrustStore(worktree).is_trusted(CLAIM)


FORGERIES = {
    "copied worktree": lambda at, main, linked: shutil.copy(linked / ".git", at),
    "file naming the repository": lambda at, main, linked: write_files(
        at, {".git": f"gitdir: {main}/.git"}
    ),
    "link to the repository": lambda at, main, linked: (at / ".git").symlink_to(main / ".git"),
    "link to a worktree's file": lambda at, main, linked: (at / ".git").symlink_to(linked / ".git"),
    "own back-link": lambda at, main, linked: write_files(
        at, {".git": "gitdir: .", "gitdir": ".git", "commondir": f"{main}/.git"}
    ),
    "repository that lists another's worktree": lambda at, main, linked: write_files(
        at, {".git/HEAD": "", ".git/worktrees/a/gitdir": f"{linked}/.git"}
    ),
    "unreadable file": lambda at, main, linked: write_files(at, {".git": b"gitdir: \0\xff"}),
    "overlong name": lambda at, main, linked: write_files(at, {".git": f"gitdir: {'a' * 5000}"}),
}


@pytest.mark.parametrize("forgery", FORGERIES)
def test_a_folder_gains_nothing_by_pointing_at_a_repository(project, worktree, forgery):
    TrustStore(worktree).grant([CLAIM])
    assert TrustStore(project).is_trusted(CLAIM)
    shutil.copytree(
        TrustStore(project).folder, data_folder() / "trust" / digest(bytes(worktree))[:32]
    )
    impostor = project / "worktrees" / "impostor"
    impostor.mkdir(parents=True)
    FORGERIES[forgery](impostor, project, worktree)
    assert not TrustStore(impostor).is_trusted(CLAIM)
    assert MemoryFinder(impostor).folder != MemoryFinder(project).folder
