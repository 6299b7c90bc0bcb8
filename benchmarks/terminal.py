"""The command line."""

import subprocess
import sys
import time
from functools import partial
from statistics import median

from benchmarks.client import KEEL
from benchmarks.site import Site
from benchmarks.timing import Rows, beside, median_of, ms
from tests.support.model import Call

# This skips the interpreter's exit, which Keel's figure does not include either.
_BARE_IMPORT = "import os, anthropic; os._exit(0)"


def terminal(site: Site) -> Rows:
    def run(*command: str) -> None:
        subprocess.run(command, cwd=site.folder, check=True, capture_output=True)

    def to_request() -> float:
        began = time.monotonic()
        run(*KEEL, "run", "Go on.")
        return site.model.arrived[-1] - began

    bare = partial(run, sys.executable, "-c", _BARE_IMPORT)
    own, other = map(
        median, zip(*((to_request(), median_of(1, bare)) for _ in range(9)), strict=True)
    )
    yield "`keel run` to its first request", beside(own, other, "importing the SDK")

    first, steps = len(site.model.arrived), int(300 * site.scale)
    site.model.script += (Call("read", filePath=str(file)) for file in site.files[50 : 50 + steps])
    run(*KEEL, "run", "Read on.")
    gaps = site.model.gaps(first)
    last = f"{ms(median(gaps[-steps // 10 :]))} in the last tenth"
    yield f"A step, of {steps:,} that each read another file", f"{ms(median(gaps))}; {last}"

    for command in ("--help", "sessions", "context"):
        yield f"`keel {command}`", ms(median_of(3, partial(run, *KEEL, command)))
