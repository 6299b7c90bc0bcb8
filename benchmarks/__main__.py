"""Prints the figures of docs/performance.md: python -m benchmarks [--scale N] [NAME ...]"""

import argparse
import os
import tempfile
from pathlib import Path

from benchmarks import boundary, changes, editors, search, server, terminal
from benchmarks.model import Model
from benchmarks.site import Site, add_session, lay_out, make_repository

# With these settings a long session is sent whole, and not replaced with a summary.
_SETTINGS = """{
  "titles": false,
  "permission": {"bash": "allow"},
  "compaction": {"economy": false, "prune": false},
  "provider": {"anthropic": {"models": {"claude-opus-5-5": {"limit": {"context": 10000000}}}}}
}"""
_ALL = (
    *(server.start, server.prompts, server.requests, server.streaming, search.search, server.idle),
    *(server.commands, server.large_edit, boundary.boundary, terminal.terminal),
    *(changes.checkpoints, changes.undo, editors.neovim, editors.vscode),
)


def main() -> None:
    by_name = {benchmark.__name__: benchmark for benchmark in _ALL}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "--scale", type=float, default=1, help="1 is the usual size; files stop there"
    )
    parser.add_argument("names", nargs="*", help=f"some of: {', '.join(by_name)}")
    options = parser.parse_args()
    chosen = [by_name[name] for name in options.names or by_name]
    with tempfile.TemporaryDirectory() as scratch:
        home, folder, model = Path(scratch, "home"), Path(scratch, "project").resolve(), Model()
        for name in [name for name in os.environ if name.startswith(("XDG_", "KEEL_"))]:
            del os.environ[name]
        os.environ.update(HOME=str(home), **model.environment)
        lay_out(home, {".config/keel/keel.json": _SETTINGS})
        site = Site(
            folder,
            model,
            options.scale,
            make_repository(folder, int(100_000 * min(options.scale, 1))),
        )
        for _ in range(int(1000 * options.scale)):
            add_session(folder, 40)
        os.sync()
        print("| Figure | Measured |\n| --- | --- |")
        try:
            for benchmark in chosen:
                for what, figure in benchmark(site):
                    print(f"| {what} | {figure} |", flush=True)
        finally:
            model.stop()


main()
