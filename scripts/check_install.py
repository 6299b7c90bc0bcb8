"""Installs Keel as a user would, outside the checkout, and has each install do the main job.

.venv/bin/python scripts/check_install.py [PYTEST ARGUMENTS]

One install is from the wheel and one from a git URL, and neither has the pinned dependencies.
It needs git and micromamba, which brings uv and the two Pythons.
"""

import os
import subprocess
import sys
import tempfile
import zipfile
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
OLDEST, NEWEST = "3.11", "3.15"
MAIN_JOB = ["tests/test_main_job.py", "tests/editors/test_nvim_story.py"]


def main(pytest_arguments: list[str]) -> None:
    with tempfile.TemporaryDirectory() as name:
        scratch = Path(name)
        oldest = conda_bin(scratch / "oldest", f"python={OLDEST}", "uv")
        newest = conda_bin(scratch / "newest", f"python={NEWEST}")
        uv, clone = oldest / "uv", snapshot(scratch)
        # uv builds the wheel from the source archive, so this tries that too.
        run(uv, "build", "--quiet", "--python", oldest / "python", "-o", scratch / "dist", clone)
        [wheel] = (scratch / "dist").glob("*.whl")
        check_contents(wheel, clone)
        installs = (oldest, str(wheel)), (newest, str(wheel)), (newest, f"git+{clone.as_uri()}")
        for number, (folder, source) in enumerate(installs):
            tools, commands = f"{scratch}/tools{number}", f"{scratch}/commands{number}"
            install = "tool", "install", "--quiet", "--python", folder / "python", source
            run(uv, *install, UV_TOOL_DIR=tools, UV_TOOL_BIN_DIR=commands)
            tests = pytest_arguments or MAIN_JOB
            run(sys.executable, "-m", "pytest", "--quiet", *tests, KEEL_TEST_BIN=commands)


def conda_bin(prefix: Path, *packages: str) -> Path:
    run("micromamba", "create", "--yes", "--quiet", "-p", prefix, "-c", "conda-forge", *packages)
    return prefix / "bin"


def snapshot(scratch: Path) -> Path:
    """A repository with the checkout's files as they are now, committed or not."""
    clone = scratch / "keel"
    git = "git", "-C", clone, "-c", "user.name=Keel", "-c", "user.email=keel@example.invalid"
    run("git", "init", "--quiet", clone)
    run(*git, f"--work-tree={ROOT}", "add", "--all")
    run(*git, "commit", "--quiet", "--no-gpg-sign", "--message=Snapshot")
    run(*git, "checkout-index", "--all")
    return clone


def check_contents(wheel: Path, clone: Path) -> None:
    wanted = {
        f"{packed}/{path.relative_to(clone / source).as_posix()}"
        for source, packed in (("server/keel", "keel"), ("prompts", "keel/prompts"))
        for path in (clone / source).rglob("*")
        if path.is_file()
    }
    with zipfile.ZipFile(wheel) as archive:
        found = {name for name in archive.namelist() if ".dist-info/" not in name}
    if found != wanted:
        sys.exit(f"The wheel lacks {sorted(wanted - found)} and adds {sorted(found - wanted)}.")


def run(*command: str | Path, **variables: str) -> None:
    print("$", *command, flush=True)
    # With PYTHONPATH, an install could import the checkout's code in place of its own.
    inherited = {name: value for name, value in os.environ.items() if name != "PYTHONPATH"}
    for_uv = {"UV_PYTHON_DOWNLOADS": "never", "UV_SYSTEM_CERTS": "true"}
    if status := subprocess.call(command, cwd=ROOT, env=inherited | for_uv | variables):
        sys.exit(status)


if __name__ == "__main__":
    main(sys.argv[1:])
