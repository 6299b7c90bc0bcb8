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
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import partial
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
            run(*npm("package"))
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


def npm(script: str) -> Command:
    """Installs the extension's packages, and returns the command that runs one of its scripts."""
    program: Command = shutil.which("npm") or "npm", "--prefix", EXTENSION, "--silent"
    modules, lock = ROOT / EXTENSION / "node_modules", f"{EXTENSION}/package-lock.json"
    unless_current(modules, [lock], (*program, "ci", "--ignore-scripts"))
    return (*program, "run", script)


def unless_current(folder: Path, inputs: list[str], *commands: Command) -> None:
    """Runs the commands that fill a folder, unless their inputs are what they were last time."""
    wanted = hashlib.sha256(b"".join((ROOT / name).read_bytes() for name in inputs)).hexdigest()
    stamp = folder / "installed.sha256"
    if not (stamp.exists() and stamp.read_text() == wanted):
        for command in commands:
            run(*command)
        stamp.write_text(wanted)


def test(pytest_arguments: list[str]) -> None:
    lint()
    run(BIN / "pytest", "-n", "auto", *pytest_arguments)


def lint() -> None:
    """Runs the linters and type checkers side by side, the slowest first."""
    checks: list[Callable[[], None]] = [partial(run_captured, BIN / "mypy")]
    if have("npm"):
        checks.append(lambda: run_captured(*npm("check")))
    if have("lua-language-server", "nvim"):
        checks.append(check_lua_types)
    if have("luacheck"):
        checks.append(partial(run_captured, "luacheck", "--quiet", PLUGIN))
    checks += [
        partial(run_captured, BIN / "lint-imports"),
        partial(run_captured, BIN / "ruff", "check"),
        partial(run_captured, BIN / "ruff", "format", "--check"),
    ]
    with ThreadPoolExecutor(os.cpu_count()) as pool:
        running = [pool.submit(check) for check in checks]
    for check in running:
        check.result()


def check_lua_types() -> None:
    ask = ["nvim", "--clean", "--headless", "+lua io.write(vim.env.VIMRUNTIME)", "+quit"]
    runtime = subprocess.check_output(ask, stdin=subprocess.DEVNULL, text=True)
    with tempfile.TemporaryDirectory() as scratch:
        run_captured(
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


def run(program: str | Path, *arguments: str | Path) -> None:
    print("$", Path(program).name, *arguments, flush=True)
    if status := subprocess.call([program, *arguments], cwd=ROOT):
        sys.exit(status)


def run_captured(program: str | Path, *arguments: str | Path, **variables: str) -> None:
    """Like `run`, but prints in one piece at the end, so that commands can run side by side."""
    done = subprocess.run(
        [program, *arguments],
        cwd=ROOT,
        env=os.environ | variables,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
    )
    command = " ".join(map(str, ("$", Path(program).name, *arguments)))
    sys.stdout.buffer.write(os.fsencode(f"{command}\n") + done.stdout)
    sys.stdout.flush()
    if done.returncode:
        sys.exit(done.returncode)


if __name__ == "__main__":
    main(sys.argv[1:])
