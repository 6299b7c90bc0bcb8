import pytest

from keel.workspace.git import read_head
from tests.context.test_references import commit, git
from tests.support.harness import write_files


def test_head_is_read_in_repositories_worktrees_and_when_detached(project):
    assert read_head(project) is None
    commit(project, {"a": ""})
    assert read_head(project) == "refs/heads/main"
    git(project, "worktree", "add", "-b", "fix/it", "../tree")
    assert read_head(project.with_name("tree")) == "refs/heads/fix/it"
    git(project, "checkout", "--detach")
    assert read_head(project) == git(project, "rev-parse", "HEAD")


def test_a_submodules_link_is_relative_to_it(project):
    files = {".git/modules/m/HEAD": "ref: refs/heads/inner\r\n"}
    write_files(project, files | {"m/.git": "gitdir: ../.git/modules/m\n"})
    assert read_head(project / "m") == "refs/heads/inner"


@pytest.mark.parametrize(
    "files",
    [
        {".git/HEAD": "ref: refs/heads/.invalid\n"},
        {".git/HEAD": ""},
        {".git/HEAD": "ref: refs/heads/a sentence"},
        {".git/HEAD": b"\xff\0"},
        {".git": "gitdir: nowhere"},
        {".git": "gitdir: a\0b"},
    ],
)
def test_an_unreadable_head_gives_no_branch(project, files):
    write_files(project, files)
    assert read_head(project) is None


async def test_a_change_of_branch_arrives_as_an_update(harness, model, project):
    commit(project, {"a": ""})
    model.script("Ok.", "Ok.", "Ok.")
    await harness.run_turn()
    git(project, "checkout", "-b", "next")
    await harness.run_turn()
    git(project, "checkout", "--detach")
    await harness.run_turn()
    first, second, third = model.requests
    assert "Git branch: main" in first.system
    assert "Git branch: next" in second.latest
    assert f"detached at {git(project, 'rev-parse', 'HEAD')[:8]}\n" in third.latest


async def test_a_name_is_short_and_on_one_line(harness, model, project):
    write_files(project, {".git/HEAD": b"ref: refs/heads/a\xe2\x80\xa8\xff" + b"b" * 500})
    model.script("Ok.")
    await harness.run_turn()
    assert f"Git branch: a??{'b' * 77}…" in model.requests[0].system
