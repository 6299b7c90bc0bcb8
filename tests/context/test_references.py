import asyncio
import json
import os
import socket
import subprocess

import pytest

from keel.conversation.errors import KeelError
from keel.locations import cache_folder
from keel.workspace import clones
from keel.workspace.clones import Clone
from keel.workspace.remotes import GitRemote, parse_remote
from tests.support.harness import until, write_files
from tests.support.model import Call


def git(folder, *arguments):
    command = ["git", "-c", "user.name=T", "-c", "user.email=t@example.com", *arguments]
    done = subprocess.run(command, cwd=folder, check=True, capture_output=True, text=True)
    return done.stdout.strip()


def commit(folder, files):
    write_files(folder, files)
    git(folder, "init", "-b", "main")
    git(folder, "add", ".")
    git(folder, "commit", "-m", "Change")


def folder_of(repository):
    return Clone(GitRemote(repository.as_uri(), None)).folder


@pytest.fixture(autouse=True)
def patient(monkeypatch):
    monkeypatch.setattr(clones, "FIRST_WAIT_SECONDS", 30)


@pytest.fixture
def library(project):
    commit(folder := project.with_name("library"), {"lib.py": "first\n"})
    return folder


@pytest.fixture
def gate(home, monkeypatch):
    """Makes git's own side of a local transfer note its process id and wait for `open`."""
    script = f'echo $$ >{home}/pid\nuntil [ -e {home}/open ]; do sleep 0.02; done\nexec "$@"\n'
    write_files(
        home, {"gate": script, ".gitconfig": f"[uploadpack]\npackObjectsHook = sh {home}/gate\n"}
    )
    monkeypatch.setattr(clones, "FIRST_WAIT_SECONDS", 0.01)
    return home


@pytest.mark.parametrize("key", ["path", "repository"])
async def test_a_trusted_projects_bare_repository_is_readable_and_a_bad_path_has_a_status(
    harness, model, project, library, key
):
    git(project.parent, "clone", "--bare", "library", bare := project.with_name("bare.git"))
    references = {"lib": {key: str(bare), "description": "The\nlibrary"}, "bad": {"path": "../no"}}
    write_files(project, {"keel.json": json.dumps({"references": references})})
    model.script(Call("read", filePath=str(folder_of(bare) / "lib.py")), "Ok.")
    await harness.run_turn()
    assert f"- lib ({folder_of(bare)}): The library" in model.requests[0].system
    assert "- bad" not in model.requests[0].system
    assert model.requests[1].results[0] == "1: first"
    assert [question.kind for question in harness.editor.questions] == ["trust"]
    (left_out,) = [
        item for item in (await harness.context_report()).items if item.state == "skipped"
    ]
    assert "'bad' is invalid: there is no folder" in left_out.status


async def test_the_list_is_sorted_and_an_update_holds_only_the_change(
    harness, model, configure, library, home
):
    configure(references={name: {"path": str(library)} for name in "ba"})
    model.script("Ok.", "Ok.")
    await harness.run_turn()
    configure(references={"a": {"path": str(library)}, "c": {"path": str(home)}})
    await harness.run_turn()
    assert f"- a ({library})\n- b ({library})" in model.requests[0].system
    assert f"changed:\n- c ({home})\n- b is gone." in model.requests[1].latest


async def test_a_slow_clone_arrives_as_an_update(harness, model, configure, library, gate):
    configure(references={"lib": {"repository": library.as_uri()}})
    model.script("Ok.", "Ok.")
    await harness.run_turn()
    assert "'lib' is being cloned" in harness.notices[0]
    assert "- lib" not in model.requests[0].text
    (gate / "open").touch()
    await until(folder_of(library).exists)
    await harness.run_turn()
    assert f"- lib ({folder_of(library)})" in model.requests[1].latest


async def test_closing_ends_git_and_leaves_no_half_clone(library, gate):
    clone = Clone(GitRemote(library.as_uri(), None))
    await clone.prepare()
    await until(lambda: (gate / "pid").exists() and (gate / "pid").read_text())
    leader = os.getpgid(int((gate / "pid").read_text()))
    await clone.close()
    with pytest.raises(ProcessLookupError):
        os.kill(leader, 0)
    assert {item.name for item in clone.folder.parent.iterdir()} - {"lock"} == {"unfinished"}


async def test_two_processes_share_one_clone_and_clean_up_after_a_kill(library):
    both = [Clone(GitRemote(library.as_uri(), None)) for _ in range(2)]
    write_files(both[0].folder.parent, {"staging-x/new/half": ""})
    await asyncio.gather(*(clone.prepare() for clone in both))
    assert [clone.problem for clone in both] == [None, None]
    assert {item.name for item in both[0].folder.parent.iterdir()} - {"lock"} == {
        "files",
        "checked",
    }


async def test_an_old_clone_is_refreshed_and_kept_when_that_fails(library):
    clone = Clone(GitRemote(library.as_uri(), None))
    checked = clone.folder.with_name("checked")
    await clone.prepare()
    git(library, "update-ref", "refs/remotes/origin/HEAD", "HEAD")
    commit(library, {"lib.py": "second\n"})
    os.utime(checked, (0, 0))
    await clone.prepare()
    await until(lambda: checked.stat().st_mtime and not list(checked.parent.glob("staging-*")))
    library.rename(library.with_name("moved"))
    os.utime(checked, (0, 0))
    await clone.prepare()
    await until(lambda: clone.problem)
    assert (clone.folder / "lib.py").read_text() == "second\n"


@pytest.mark.parametrize("branch", [None, "main", "v1"])
async def test_an_unchanged_branch_is_not_cloned_again(library, branch):
    git(library, "tag", "-am", "One", "v1")
    await (clone := Clone(GitRemote(library.as_uri(), branch))).prepare()
    (clone.folder / "mark").touch()
    os.utime(checked := clone.folder.with_name("checked"), (0, 0))
    await clone.prepare()
    await until(lambda: checked.stat().st_mtime)
    assert (clone.folder / "mark").exists()


async def test_the_wait_grows_with_each_attempt_that_was_cut_short(library, gate, monkeypatch):
    monkeypatch.setattr(clones, "_MAX_DOUBLINGS", 12)
    clone = Clone(GitRemote(library.as_uri(), None))
    await clone.prepare()
    await until((gate / "pid").exists)
    await clone.close()
    write_files(gate, {"gate": 'sleep 0.1\nexec "$@"\n'})
    unfinished = clone.folder.with_name("unfinished")
    unfinished.write_text(unfinished.read_text() * 12)
    await clone.prepare()
    assert clone.folder.exists()


async def test_a_tag_is_cloned_without_hooks_or_a_trace_of_the_address(library, home):
    git(library, "tag", "-am", "One", "v1")
    commit(library, {"lib.py": "second\n"})
    write_files(home, {"hooks/post-checkout": f"#!/bin/sh\ntouch {home}/ran\n"})
    (home / "hooks/post-checkout").chmod(0o755)
    url = "https://me:hunter2@127.0.0.1/lib"
    git(home, "config", "--global", "core.hooksPath", home / "hooks")
    git(home, "config", "--global", f"url.{library.as_uri()}.insteadOf", url)
    await (clone := Clone(GitRemote(url, "v1"))).prepare()
    assert (clone.folder / "lib.py").read_text() == "first\n"
    assert not (home / "ran").exists()
    kept = [file for file in cache_folder().rglob("*") if file.is_file()]
    assert not [file for file in kept if b"hunter2" in bytes(file) + file.read_bytes()]


async def test_a_failed_clone_says_why_without_its_credentials(harness, model, configure):
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        url = f"http://me:hunter2@127.0.0.1:{deaf.getsockname()[1]}/lib?token=hunter2"
        configure(references={"lib": {"repository": url}})
        model.script("Ok.")
        await harness.run_turn()
    assert "'lib' could not be cloned: fatal: unable to access" in harness.notices[0]
    assert (
        "hunter2"
        not in f"{harness.notices}{await harness.context_report()}{model.requests[0].text}"
    )


def test_credentials_are_taken_out_of_any_message():
    remote = GitRemote("https://tok%2Ben:pa/ss@example.com/lib", None)
    assert remote.redact("No port pa for tok+en") == "No port *** for ***"
    assert remote.slug.startswith("lib-")


@pytest.mark.parametrize(
    ("written", "url"),
    [
        ("owner/repo.js", "https://github.com/owner/repo.js"),
        ("example.com/group/repo", "https://example.com/group/repo"),
        ("git@example.com:group/repo.git", "git@example.com:group/repo.git"),
        ("ssh://git@example.com:22/repo", "ssh://git@example.com:22/repo"),
        ("/srv/a repo.git", "file:///srv/a%20repo.git"),
    ],
)
def test_each_form_of_a_repository_gives_its_url(project, written, url):
    assert parse_remote(written, None, project).url == url


@pytest.mark.parametrize(
    ("written", "branch"),
    [
        ("--upload-pack=x", None),
        ("ext::x", None),
        ("ssh://-oX/repo", None),
        ("ftp://example.com/repo", None),
        ("word", None),
        ("a/b", "--upload-pack=x"),
        ("a/b", "a\0"),
    ],
)
def test_options_and_other_transports_are_refused(project, written, branch):
    with pytest.raises(KeelError):
        parse_remote(written, branch, project)
