"""Times one edit of a 50,000-line open file through the server: python -m benchmarks.large_edit"""

import asyncio
import os
import statistics
import tempfile
from pathlib import Path

from keel.conversation.entries import ToolResult, ToolStart
from keel.store.store import Store
from tests.support.lsp import Editor, capabilities
from tests.support.model import Call, ScriptedModel

EDITS = 20


class TimedEditor(Editor):
    """The time that this client takes to apply an edit is not the server's."""

    own_seconds = 0.0

    def change(self, uri, edits):
        began = asyncio.get_running_loop().time()
        super().change(uri, edits)
        self.own_seconds += asyncio.get_running_loop().time() - began


async def edit_ms(folder: Path, model: ScriptedModel) -> float:
    file = folder / "large.py"
    file.write_text("".join(f"value_{n} = compute({n}, 'some argument')\n" for n in range(50_000)))
    for n in range(1, 50_000, 50_000 // EDITS):
        model.script(Call("edit", filePath="large.py", oldString=f"({n},", newString="(-1,"))
    model.script("Done.")
    editor = TimedEditor()
    await editor.start([folder], capabilities())
    editor.open(file)
    session = (await editor.prompt())["session"]
    await editor.shutdown_session()
    await editor.stop()
    entries = Store().entries(session)
    starts = [entry.at for entry in entries if isinstance(entry, ToolStart)]
    ends = [entry.at for entry in entries if isinstance(entry, ToolResult) and entry.diff]
    taken = statistics.mean(end - start for start, end in zip(starts, ends, strict=True))
    return 1000 * (taken - editor.own_seconds / EDITS)


def main() -> None:
    with tempfile.TemporaryDirectory() as scratch, ScriptedModel() as model:
        os.environ.update(HOME=scratch, **model.environment())
        folder = Path(scratch, "project").resolve()
        folder.mkdir()
        print(f"One edit in 50,000 lines: {asyncio.run(edit_ms(folder, model)):.0f} ms")


if __name__ == "__main__":
    main()
