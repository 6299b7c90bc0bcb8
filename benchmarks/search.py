"""`grep` and `glob` as whole steps, beside ripgrep alone."""

import subprocess
import sysconfig
from functools import partial
from pathlib import Path
from statistics import median

from benchmarks.client import Client
from benchmarks.site import Site
from benchmarks.timing import Rows, beside, seconds
from tests.support.model import Call

_SEARCHES = {
    "`grep`, few matches": (Call("grep", pattern=r"\+ 12345\d"), ["--line-number", r"\+ 12345\d"]),
    "`grep`, matches in a third of the files": (
        Call("grep", pattern="def cart"),
        ["-n", "def cart"],
    ),
    "`glob`, few matches": (Call("glob", pattern="**/cart_12*"), ["--files", "--glob=cart_12*"]),
    "`glob`, every file": (Call("glob", pattern="**/*.py"), ["--files", "--glob=*.py"]),
}


def search(site: Site) -> Rows:
    def own(call: Call) -> float:
        first = len(site.model.arrived)
        site.model.script.append(call)
        client.prompt()
        return site.model.gaps(first)[0]

    ripgrep = Path(sysconfig.get_path("scripts"), "rg")
    with Client(site.folder) as client:
        client.settle()
        for name, (call, options) in _SEARCHES.items():
            bare = partial(
                subprocess.run, [ripgrep, *options, "."], cwd=site.folder, capture_output=True
            )
            pairs = [(own(call), seconds(bare)) for _ in range(7)]
            yield name, beside(*map(median, zip(*pairs, strict=True)), "ripgrep")
