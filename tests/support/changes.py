"""What the tests of review and undo share."""

import os
import stat
import subprocess

from tests.support.model import Call

TEXT = "".join(f"line {n}\n" for n in range(20))


def edit(old, new, path="a"):
    return Call("edit", filePath=path, oldString=f"{old}\n", newString=f"{new}\n")


def bash(command, **options):
    return Call("bash", command=command, **options)


def git(folder, *arguments):
    return subprocess.run(
        ["git", *arguments], cwd=folder, check=True, capture_output=True, text=True
    ).stdout.strip()


def commit(folder):
    git(folder, "init", "-b", "main")
    git(folder, "config", "user.name", "t")
    git(folder, "config", "user.email", "t@example.com")
    git(folder, "add", "-A")
    git(folder, "commit", "-m", "All")


def replace_in(path, old, new):
    assert old.encode() in path.read_bytes()
    path.write_bytes(path.read_bytes().replace(old.encode(), new.encode()))


def tree(folder):
    """Returns every path outside `.git` with its kind, mode and bytes."""
    found = {}
    for parent, folders, names in os.walk(folder):
        folders[:] = [name for name in folders if name != ".git"]
        for name in (*folders, *names):
            path = folder / parent / name
            mode = path.lstat().st_mode
            data = None
            if stat.S_ISLNK(mode):
                data = str(path.readlink())
            elif stat.S_ISREG(mode):
                data = path.read_bytes()
            found[str(path.relative_to(folder))] = stat.filemode(mode), data
    return found
