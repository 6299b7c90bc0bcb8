"""Checkpoints around commands, and review and undo of what they record."""

import os
import random
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from statistics import median

from benchmarks.client import Client
from benchmarks.site import Site, lay_out, source
from benchmarks.timing import Rows, median_of, ms, seconds
from tests.support.model import Call


def checkpoints(site: Site) -> Rows:
    for count in (2_000, 100_000):
        folder = _tree(site, count := max(int(count * min(site.scale, 1)), 1))
        waits = []
        for _ in range(2):
            with _client(folder) as client:
                waits.append(_steps(site, client, "echo first >> notes", 1)[0])
                changing = median(_steps(site, client, "echo {} >> notes", 30))
                reading = median(_steps(site, client, "echo {}", 30))
                megabytes = client.megabytes
        yield (
            f"A first command, with {count:,} files: never scanned; scanned by an earlier process",
            "; ".join(map(ms, waits)),
        )
        yield (
            "A later one that changes a file; one that needs no checkpoint; memory",
            f"{ms(changing)}; {ms(reading)}; {megabytes:.0f} MB",
        )


def undo(site: Site) -> Rows:
    folder = _tree(site, count := max(int(1_000 * site.scale), 1))
    (folder / "rewrite").write_text("find . -name '*.py' -exec sed -i s/_1/_one/ {} +")
    with _client(folder) as client:
        [step] = _steps(site, client, "sh rewrite", 1)
        review = seconds(lambda: client.run("keel.changes"))
        assert len(client.run("keel.changes")) == count
        undoing = seconds(lambda: client.run("keel.undo"))
        yield (
            f"A command that changes {count:,} files: its step; listing them; undo",
            "; ".join(map(ms, (step, review, undoing))),
        )
        edits = max(int(100 * site.scale), 1)
        (file := folder / "long.py").write_text(source(random.Random(1), 5 * edits))
        for number in range(0, 5 * edits, 5):
            call = Call("edit", filePath=file.name, oldString=f"_{number}(", newString="(")
            site.model.script.append(call)
        client.prompt()
        uri, top = client.open(file), {"line": 0, "character": 0}

        def type_and_ask() -> None:
            client.change(uri, [{"range": {"start": top, "end": top}, "newText": "\n"}])
            client.ask("textDocument/codeLens", textDocument={"uri": uri})

        yield (
            f"Code lenses after a keystroke, with {edits:,} pending edits in {20 * edits:,} lines",
            ms(median_of(10, type_and_ask)),
        )


def _tree(site: Site, count: int) -> Path:
    """Files of 3 KB, twenty to a folder."""
    folder, text = site.folder.with_name(f"tree{count}"), source(random.Random(1), 62)
    files = {f"pkg{n // 1000}/mod{n // 20 % 50}/f{n}.py": f"# {n}\n{text}" for n in range(count)}
    lay_out(folder, files | {".gitignore": "*.log\nbuild/\n"})
    os.sync()
    time.sleep(0.1)  # A file that has only just changed is read again.
    return folder


@contextmanager
def _client(folder: Path) -> Iterator[Client]:
    with Client(folder) as client:
        client.settle()
        yield client


def _steps(site: Site, client: Client, command: str, count: int) -> list[float]:
    """The model answers at once, so no part of a scan is hidden behind its reply."""
    first = len(site.model.arrived)
    site.model.script.extend(Call("bash", command=command.format(n)) for n in range(count))
    client.prompt()
    return site.model.gaps(first)
