"""A process that forks a child for each order on its input. The child works until it is killed.

A kill point is a file and a count of the lines run in it, so that a failure can be repeated.
"""

import asyncio
import gc
import json
import os
import resource
import signal
import sys
import threading
from collections import Counter
from pathlib import Path

from tests.support.file_tree import file_tree
from tests.support.harness import Harness

PLACES = (
    "store/migrations/",
    "store/database.py",
    "store/store.py",
    "store/log.py",
    "store/change_records.py",
    "store/contents.py",
    "store/snapshot.py",
    "changes/history.py",
    "changes/edits.py",
    "changes/scanning/checkpoints.py",
    "changes/scanning/folder_snapshot.py",
    "changes/scanning/scanner.py",
    "changes/writing.py",
    "changes/reviewing/undoing.py",
    "workspace/disk.py",
    "tools/bash.py",
    "tools/checkpoint.py",
    "agent/steps/model_call.py",
    "agent/steps/tool_calls.py",
    "agent/runner.py",
    "agent/steps/compaction.py",
    "agent/undo.py",
)


async def work(folder):
    harness = Harness(folder / "project")

    async def send(text, **options):
        await harness.send(text, **options)
        with (folder / "acknowledged").open("a") as file:
            file.write(f"{text}\n")

    def note_files(name):
        (folder / "draft").write_text(json.dumps(file_tree(folder / "project")))
        (folder / "draft").replace(folder / name)

    await send("First.")
    await send("Queued.", delivery="queue")
    await harness.wait()
    await harness.session.compact()
    await harness.wait()
    note_files("before-last")
    await send("Last.")
    await harness.wait()
    note_files("before-undo")
    await harness.session.undo()
    await harness.keel.close()


def run(folder, place=None, count=None):
    """Returns how many lines ran in each place."""
    counts, places = Counter(), {}

    def on_line(frame, event, _):
        if event == "line":
            here = places[frame.f_code.co_filename]
            counts[here] += 1
            if (here, counts[here]) == (place, count):
                os.kill(os.getpid(), signal.SIGKILL)
        return on_line

    def on_call(frame, *_):
        if (file := frame.f_code.co_filename) not in places:
            places[file] = next((place for place in PLACES if f"keel/{place}" in file), None)
        # Imports and stamps would take up most of a file's count.
        is_dull = frame.f_code.co_name in ("stamp", "<module>")
        return on_line if places[file] and not is_dull else None

    os.environ["KEEL_STORE_DIR"] = f"{folder}/store"
    threading.settrace(on_call)
    sys.settrace(on_call)
    asyncio.run(work(Path(folder)))
    sys.settrace(None)
    return counts


def main():
    resource.setrlimit(resource.RLIMIT_DATA, (2**31, 2**31))
    print(json.dumps(run(input())), flush=True)  # This also imports all that a child needs.
    gc.freeze()
    for order in sys.stdin:
        if not (child := os.fork()):
            signal.alarm(60)
            run(*json.loads(order))
            os._exit(0)
        print(os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]), flush=True)


if __name__ == "__main__":
    main()
