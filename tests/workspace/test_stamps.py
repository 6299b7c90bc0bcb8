"""The stamp cache always agrees with `stat`, and seldom calls it."""

import errno
import os
import random
import shutil
import sys
from contextlib import suppress
from pathlib import Path

import pytest

from keel.workspace import disk, stamps, watcher
from tests.support.harness import write_files
from tests.support.model import Call

linux_only = pytest.mark.skipif(sys.platform != "linux", reason="Only inotify is used.")


@pytest.fixture(autouse=True)
def cache_at_once(monkeypatch):
    monkeypatch.setattr(stamps, "WARM_UP_CHECKS", 0)
    monkeypatch.setattr(disk, "_TICK_NS", 0)


@pytest.fixture
def root(tmp_path):
    write_files(tmp_path, {"r/a/b/file": "one", "r/other/b/file": "other"})
    return tmp_path.resolve() / "r"


@pytest.fixture
def checked(monkeypatch):
    """The paths for which the cache called `stat`."""
    paths = []
    monkeypatch.setattr(stamps, "file_stamp", lambda p: paths.append(p) or disk.file_stamp(p))
    return paths


@pytest.fixture
def cache():
    yield (cache := stamps.StampCache())
    cache.close()


@pytest.fixture
def check(cache):
    def check(*paths):
        with cache.current():
            found = [cache.get(str(path)) for path in paths]
        assert found == [disk.file_stamp(path) for path in paths]
        return found

    return check


def grow(path):
    with path.open("a") as file:
        file.write("more")


@linux_only
def test_only_what_changed_is_checked_again(root, check, checked):
    paths = [root / "a/b/file", root / "other/b/file", root / "other", root / "no/such/file"]
    check(*paths)
    checked.clear()
    check(*paths)
    assert checked == []
    grow(paths[0])
    check(*paths)
    assert checked == [str(paths[0])]


def test_a_missing_path_whose_parents_appear_one_by_one(root, check):
    path = root / "x/y/file"
    for create in (path.parent.parent.mkdir, path.parent.mkdir, path.touch):
        assert check(path) == [None]
        create()
    assert check(path) != [None]


def test_a_renamed_and_then_replaced_ancestor(root, check):
    before = check(path := root / "a/b/file")
    (root / "a").rename(root / "old")
    assert check(path, root / "old/b/file") == [None, *before]
    (root / "other").rename(root / "a")
    check(path)
    grow(path)
    check(path)


@pytest.mark.parametrize(("target", "rest"), [("", "b/file"), ("b/file", "")])
def test_a_symlink_and_its_target(root, check, target, rest):
    link = root / "link"
    check(link / rest)
    for folder in ("a", "other"):
        link.unlink(missing_ok=True)
        link.symlink_to(root / folder / target)
        check(link / rest)
        grow(root / folder / "b/file")
        check(link / rest)


def test_a_write_through_a_hard_link_that_was_made_later(root, check):
    check(path := root / "a/b/file")
    (link := root / "other/link").hardlink_to(path)
    grow(link)
    check(path)
    for written in (link, path, link):
        grow(written)
        check(path, link)


@linux_only
def test_a_change_that_is_lost_in_an_overflow(root, check):
    limit = int(Path("/proc/sys/fs/inotify/max_queued_events").read_text())
    if limit > 100_000:
        pytest.skip("The queue is too long to fill.")
    write_files(root, {"0": "", "1": ""})
    check(path := root / "a/b/file")
    names = [str(root / "0"), str(root / "1")]
    for number in range(limit + 1):
        os.utime(names[number % 2])
    grow(path)
    check(path)


def failing(number):
    def fail(*arguments):
        raise OSError(number, os.strerror(number))

    return fail


@linux_only
@pytest.mark.parametrize("lack", ["watches", "own limit", "network"])
def test_a_path_that_cannot_be_watched(root, check, checked, monkeypatch, lack):
    check(first := root / "a/b/file")
    if lack == "watches":
        monkeypatch.setattr(watcher.INotify, "add_watch", failing(errno.ENOSPC))
    elif lack == "own limit":
        monkeypatch.setattr(stamps, "MAX_WATCHES", 0)
    else:
        mount, lstat = str(root / "other"), os.lstat

        def on_own_device(path, **options):
            status = lstat(path, **options)
            return os.stat_result((*status[:2], -1, *status[3:])) if path == mount else status

        monkeypatch.setattr(os, "lstat", on_own_device)
        monkeypatch.setattr(watcher, "_file_system", lambda path: "nfs4")
    check(first, second := root / "other/b/file")
    checked.clear()
    check(second)
    assert checked == [str(second)]
    grow(first)
    grow(second)
    check(first, second)


def test_without_a_watcher_every_path_is_checked(root, check, checked, monkeypatch):
    if sys.platform == "linux":
        monkeypatch.setattr(watcher, "INotify", failing(errno.EMFILE))
    check(root / "a")
    check(root / "a")
    assert checked == [str(root / "a")] * 2


def test_the_cache_is_used_neither_outside_a_block_nor_after_closing(root, cache, check):
    before = check(path := root / "a/b/file")
    grow(path)
    assert [cache.get(str(path))] != before
    cache.close()
    check(path)
    assert cache._watcher is None


@pytest.mark.parametrize("seed", range(3))
def test_random_changes_are_never_missed(root, check, seed):
    rng = random.Random(seed)
    paths = [root / a / b / c for a in "ab" for b in ("", "a", "b") for c in ("", "b")]
    changes = [
        lambda path, _: path.mkdir(parents=True),
        lambda path, _: grow(path),
        lambda path, _: grow(path),
        lambda path, _: path.unlink(),
        lambda path, _: shutil.rmtree(path),
        Path.replace,
        Path.hardlink_to,
        lambda path, _: path.symlink_to(root / "other"),
    ]
    for _ in range(400):
        for change in rng.choices(changes, k=rng.randint(1, 3)):
            with suppress(OSError):
                change(*rng.sample(paths, 2))
        with suppress(OSError):  # The links may form a loop.
            check(*rng.sample(paths, 6))


@linux_only
async def test_a_step_checks_only_what_changed_just_before_it(harness, model, project, checked):
    write_files(project, {"a": "one\n", ".git/HEAD": "ref: refs/heads/main\n"})
    read, quiet = Call("read", filePath="a"), []

    def start_counting(request):
        checked.clear()
        return Call("read", filePath="a", limit=5)

    def change(request):
        quiet.extend(path for path in checked if path.startswith(str(project)))
        skill = "---\ndescription: Folds paper\n---\nFold."
        write_files(project, {"AGENTS.md": "Use tabs.", ".keel/skills/fold/SKILL.md": skill})
        write_files(project, {".git/HEAD": "ref: refs/heads/next\n", "a": "two\n"})
        write_files(project, {"keel.json": '{"permission": {"read": {"a": "deny"}}}'})
        return Call("glob", pattern="b")

    model.script(read, start_counting, change, read, "Ok.")
    await harness.run_turn()
    assert quiet == []
    told = str(model.requests[-2].body)
    assert all(text in told for text in ("Use tabs.", "Folds paper", "next", "on them: a"))
    assert "two" not in model.requests[-1].latest
