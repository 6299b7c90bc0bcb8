"""Review and undo across commits, stashes, branches and pulls."""

import pytest

from tests.support.changes import TEXT, bash, commit, edit, git, replace_in, tree
from tests.support.harness import write_files
from tests.support.model import Call


@pytest.fixture(autouse=True)
def repository(project, a):
    """`main` is checked out. The branch `other` has changed `a` and added `theirs`."""
    write_files(project, {"b": TEXT})
    commit(project)
    git(project, "checkout", "-b", "other")
    replace_in(a, "line 15", "theirs")
    write_files(project, {"dir/theirs": "theirs\n"})
    commit(project)
    git(project, "checkout", "main")


async def test_git_mv_and_git_rm_are_undone(turn, undo, project):
    before = tree(project)
    await turn(bash("git mv a c && git rm -q b"))
    await undo()
    assert tree(project) == before


async def test_a_stashed_change_blocks_undo_until_it_is_back(turn, undo, pending, a, project):
    await turn(edit("line 2", "agent"), bash("git mv b c"))
    hunks = await pending()
    git(project, "stash")
    assert await pending() == {}
    assert "may be in git's stash" in str(await undo())
    git(project, "stash", "pop")
    assert await pending() == hunks
    assert (await undo()).conflicts == ()
    assert (a.read_text(), (project / "b").read_text()) == (TEXT, TEXT)


async def test_changes_on_both_sides_of_a_stash_are_all_pending(turn, undo, pending, a, project):
    await turn(edit("line 2", "first"))
    git(project, "stash")
    await turn(edit("line 9", "second"))
    git(project, "add", "a")
    git(project, "stash", "pop")
    assert len((await pending())["a"]) == 2
    await undo(to=0)
    assert a.read_text() == TEXT


@pytest.mark.parametrize("command", ["git stash", "git checkout .", "git reset --hard"])
async def test_uncommitted_work_that_a_command_discards_comes_back(turn, undo, a, command):
    replace_in(a, "line 2\n", "mine\n")
    await turn(bash(command))
    assert a.read_text() == TEXT
    await undo()
    assert a.read_text() == TEXT.replace("line 2\n", "mine\n")


@pytest.mark.parametrize("command", ["git checkout other", "git pull . other", "git rebase other"])
async def test_what_git_brings_is_neither_reviewed_nor_undone(
    turn, undo, pending, project, command
):
    old = git(project, "rev-parse", "HEAD")
    await turn(bash(command))
    brought = tree(project)
    assert "dir/theirs" in brought and await pending() == {}
    result = await undo()
    assert tree(project) == brought
    assert result.commands == [command] and f"HEAD was at {old[:10]}" in str(result)


async def test_a_change_on_top_of_a_checkout_is_the_commands_own(turn, undo, pending, a):
    await turn(bash("git checkout other; sed -i 's/line 2/agent/' a"))
    assert await pending() == {"a": [("line 2\n", "agent\n")]}
    await undo()
    assert a.read_text() == TEXT.replace("line 15", "theirs")


async def test_work_destroyed_by_a_checkout_can_be_restored(harness, turn, undo, project):
    write_files(project, {"b": "mine\n"})
    await turn(bash("git checkout -f other"))
    assert [file.path.name for file in (await undo()).left] == ["b"]
    await harness.session.restore("b")
    assert (project / "b").read_text() == "mine\n"


async def test_a_commit_by_the_agent_is_named_and_its_changes_are_undone(
    turn, undo, pending, a, project
):
    before = tree(project)
    await turn(
        bash(
            "git checkout -b fix; sed -i 's/line 2/agent/' a; touch c; git add -A; git commit -m x"
        )
    )
    head = git(project, "rev-parse", "HEAD")
    assert await pending() == {}
    assert "made a commit" in str(await undo())
    assert (tree(project), git(project, "rev-parse", "HEAD")) == (before, head)


async def test_only_what_was_committed_leaves_review(turn, pending, a, project):
    write = Call("write", filePath="new", content="new\n")
    await turn(edit("line 2", "agent"), edit("line 2", "agent", "b"), write, bash("chmod +x a"))
    git(project, "commit", "a", "-m", "One file")
    replace_in(a, "agent", "agent, and mine")
    assert list(await pending()) == ["b", "new"]


async def test_a_hunk_that_was_edited_and_committed_leaves_review(turn, pending, a, project):
    await turn(edit("line 2", "agent"))
    replace_in(a, "agent", "better")
    commit(project)
    assert await pending() == {}


async def test_a_pull_leaves_other_hunks_pending(turn, undo, pending, a, project):
    await turn(edit("line 2", "agent"))
    git(project, "pull", "--autostash", ".", "other")
    assert await pending() == {"a": [("line 2\n", "agent\n")]}
    await undo()
    assert a.read_text() == TEXT.replace("line 15", "theirs")


async def test_line_endings_that_git_converts_are_restored_exactly(turn, undo, pending, project):
    crlf = TEXT.replace("\n", "\r\n").encode()
    write_files(project, {".gitattributes": "* text=auto\n", "c": crlf})
    commit(project)
    await turn(bash("sed -i 's/line 2/agent/' c"))
    commit(project)
    assert await pending() == {}
    await undo()
    assert (project / "c").read_bytes() == crlf


async def test_a_nested_repository_is_covered_and_its_loss_is_named(turn, undo, project):
    write_files(project, {"nested/c": TEXT})
    commit(project / "nested")
    await turn(bash("rm -rf nested"))
    assert "deleted the git repository of nested" in str(await undo())
    assert (project / "nested/c").read_text() == TEXT


async def test_checkpoints_and_review_never_write_to_git(turn, undo, pending, project):
    def repository():
        files = (path for path in (project / ".git").rglob("*") if path.is_file())
        return {path: (path.stat().st_ctime_ns, path.read_bytes()) for path in files}

    write_files(project, {".gitignore": "*.log\n"})
    before = repository()
    await turn(bash("rm a; touch x.log"), edit("line 2", "agent", "b"))
    await pending()
    await undo()
    assert repository() == before


@pytest.mark.parametrize(
    ("rest", "line_15"),
    [
        ("git rebase other", "theirs"),
        ("git merge --no-edit other", "theirs"),
        ("git reset --soft HEAD~1; git commit -m y", "line 15"),
    ],
)
async def test_edits_that_a_command_commits_before_it_moves_head_are_undone(
    turn, undo, a, project, rest, line_15
):
    replace_in(a, "line 9", "mine")
    edits = "sed -i 's/line 2/agent/' a b; mkdir n; echo 1 > n/f"
    await turn(bash(f"{edits}; git add -A; git commit -m x; {rest}"))
    assert (await undo()).left == ()
    assert a.read_text() == TEXT.replace("line 9", "mine").replace("line 15", line_15)
    assert (project / "b").read_text() == TEXT and not (project / "n").exists()


async def test_an_autostash_overwrites_nothing(turn, undo, a):
    await turn(edit("line 2", "agent"), bash("git merge --autostash other"))
    assert ((await undo()).left, a.read_text()) == ((), TEXT.replace("line 15", "theirs"))


async def test_a_conflict_that_the_agent_resolves_is_undone(turn, undo, a, project):
    replace_in(a, "line 15", "ours")
    commit(project)
    before = tree(project)
    await turn(bash("git merge other"), bash("git checkout --theirs a; git commit -am x"))
    assert ((await undo()).conflicts, tree(project)) == ((), before)


async def test_folders_that_git_did_not_bring_are_undone(turn, undo, project):
    (project / "empty").mkdir()
    await turn(bash("git checkout other; rmdir empty; mkdir n; touch n/f"))
    await undo()
    assert sorted(tree(project)) == ["a", "b", "dir", "dir/theirs", "empty"]


@pytest.mark.parametrize("command", ["git clone . sub", "git worktree add sub"])
async def test_a_new_repository_is_named_and_left_whole(turn, undo, project, command):
    await turn(bash(command))
    assert "made sub a git repository or worktree" in str(await undo())
    assert git(project / "sub", "status", "--short") == ""


async def test_a_commit_during_another_command_may_be_the_users(turn, undo, a, tmp_path):
    write_files(tmp_path, {"user": "echo mine >> a; git commit -am mine"})
    await turn(bash(f"touch new; sh {tmp_path}/user"))
    result = await undo()
    assert "ran while a commit was made" in str(result)
    assert [[f.path.name for f in files] for files in (result.files, result.left)] == [
        ["new"],
        ["a"],
    ]
    assert a.read_text() == TEXT + "mine\n"


@pytest.mark.parametrize("commands", [["git stash pop"], ["git stash apply", "git stash drop"]])
async def test_work_whose_stash_entry_is_gone_is_left(turn, undo, project, commands):
    write_files(project, {"b": "mine\n", "untracked": "mine\n"})
    before = tree(project)
    await turn(bash("git stash -u"))
    await turn(*map(bash, commands))
    assert [file.path.name for file in (await undo()).left] == ["b", "untracked"]
    assert tree(project) == before
    assert ((await undo()).conflicts, tree(project)) == ((), before)


@pytest.mark.parametrize("commands", [["git stash; git stash pop"], ["git stash", "git stash pop"]])
async def test_a_balanced_stash_and_pop_leave_nothing_to_report(turn, undo, a, project, commands):
    replace_in(a, "line 9", "mine")
    before = tree(project)
    await turn(edit("line 2", "agent"), *map(bash, commands))
    result = await undo()
    assert (tree(project), result.left, result.notes) == (before, (), [])
