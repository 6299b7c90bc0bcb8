"""Checks Keel, shows it at work or packs its extension, on a machine that has only Python.

python3 scripts/dev.py test [PYTEST ARGUMENTS]
python3 scripts/dev.py demo
python3 scripts/dev.py vsix
"""

import hashlib
import os
import shutil
import subprocess
import sys
import tempfile
import venv
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
VENV = ROOT / ".venv"
BIN = VENV / ("Scripts" if os.name == "nt" else "bin")
PLUGIN, EXTENSION = "editors/nvim", "editors/vscode"

Command = tuple[str | Path, ...]


def main(arguments: list[str]) -> None:
    match arguments:
        case ["test", *pytest_arguments]:
            install()
            test(pytest_arguments)
        case ["demo"]:
            install()
            run(BIN / "python", "-m", "examples.demo")
        case ["vsix"]:
            install()
            npm("package")
        case _:
            sys.exit(__doc__)


def install() -> None:
    """Installs Keel into .venv."""
    if not VENV.exists():
        venv.create(VENV, symlinks=os.name != "nt")
    pip: Command = BIN / "python", "-m", "pip", "install", "--quiet", "-e", ".[dev]"
    unless_current(
        VENV,
        ["pyproject.toml", "constraints.txt"],
        (BIN / "python", "-m", "ensurepip"),
        (*pip, "-c", "constraints.txt"),
    )


def npm(*arguments: str) -> None:
    """Runs a script of the extension's, with its packages installed."""
    program: Command = shutil.which("npm") or "npm", "--prefix", EXTENSION, "--silent"
    modules, lock = ROOT / EXTENSION / "node_modules", f"{EXTENSION}/package-lock.json"
    unless_current(modules, [lock], (*program, "ci", "--ignore-scripts"))
    run(*program, "run", *arguments)


def unless_current(folder: Path, inputs: list[str], *commands: Command) -> None:
    """Runs the commands that fill a folder, unless their inputs are what they were last time."""
    wanted = hashlib.sha256(b"".join((ROOT / name).read_bytes() for name in inputs)).hexdigest()
    stamp = folder / "installed.sha256"
    if not (stamp.exists() and stamp.read_text() == wanted):
        for command in commands:
            run(*command)
        stamp.write_text(wanted)


def test(pytest_arguments: list[str]) -> None:
    run(BIN / "ruff", "check")
    run(BIN / "ruff", "format", "--check")
    run(BIN / "mypy")
    run(BIN / "lint-imports")
    if have("luacheck"):
        run("luacheck", "--quiet", PLUGIN)
    if have("lua-language-server", "nvim"):
        check_lua_types()
    if have("npm"):
        npm("check")
    run(BIN / "pytest", "-n", "auto", *pytest_arguments)


def check_lua_types() -> None:
    ask = ["nvim", "--clean", "--headless", "+lua io.write(vim.env.VIMRUNTIME)", "+quit"]
    runtime = subprocess.check_output(ask, stdin=subprocess.DEVNULL, text=True)
    with tempfile.TemporaryDirectory() as scratch:
        run(
            "lua-language-server",
            f"--check={PLUGIN}",
            f"--configpath={ROOT / '.luarc.json'}",
            f"--logpath={scratch}/log",
            f"--metapath={scratch}/meta",
            VIMRUNTIME=runtime,
        )


def have(*programs: str) -> bool:
    """Whether a check can run. In CI it must."""
    missing = " and ".join(program for program in programs if not shutil.which(program))
    if missing and os.environ.get("CI"):
        sys.exit(f"Cannot find {missing} on PATH. .ci/run installs what the checks need.")
    if missing:
        print(f"Skipping {programs[0]}: cannot find {missing} on PATH.", flush=True)
    return not missing


def run(program: str | Path, *arguments: str | Path, **variables: str) -> None:
    print("$", Path(program).name, *arguments, flush=True)
    if status := subprocess.call([program, *arguments], cwd=ROOT, env=os.environ | variables):
        sys.exit(status)


if __name__ == "__main__":
    main(sys.argv[1:])
