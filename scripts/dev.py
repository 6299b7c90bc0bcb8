"""Checks Keel or shows it at work, on a machine that has only Python.

python3 scripts/dev.py test [PYTEST ARGUMENTS]
python3 scripts/dev.py demo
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
PLUGIN = "editors/nvim"


def main(arguments: list[str]) -> None:
    match arguments:
        case ["test", *pytest_arguments]:
            install()
            test(pytest_arguments)
        case ["demo"]:
            install()
            run(BIN / "python", "-m", "examples.demo")
        case _:
            sys.exit(__doc__)


def install() -> None:
    """Installs Keel into .venv, unless the dependencies are what they were last time."""
    inputs = b"".join((ROOT / name).read_bytes() for name in ("pyproject.toml", "constraints.txt"))
    wanted = hashlib.sha256(inputs).hexdigest()
    stamp = VENV / "installed.sha256"
    if stamp.exists() and stamp.read_text() == wanted:
        return
    if not VENV.exists():
        venv.create(VENV, symlinks=os.name != "nt")
    run(BIN / "python", "-m", "ensurepip")
    run(BIN / "python", "-m", "pip", "install", "--quiet", "-e", ".[dev]", "-c", "constraints.txt")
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


def run(program: str | Path, *arguments: str, **variables: str) -> None:
    print("$", Path(program).name, *arguments, flush=True)
    if status := subprocess.call([program, *arguments], cwd=ROOT, env=os.environ | variables):
        sys.exit(status)


if __name__ == "__main__":
    main(sys.argv[1:])
