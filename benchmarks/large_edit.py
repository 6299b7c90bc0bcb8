"""Times one edit of a 50,000-line open file through the server: python -m benchmarks.large_edit"""

import asyncio
import os
import statistics
import tempfile
from pathlib import Path

from lsprotocol import types

from keel.conversation.entries import ToolResult, ToolStart
from keel.store.store import Store
from tests.support.lsp import Editor, capabilities
from tests.support.model import Call, ScriptedModel

EDITS = 20


class EchoingEditor(Editor):
    def change(self, uri: str, edits: list[types.TextEdit]) -> None:
        self.versions[uri] += 1  # Its own copy of the text is not needed.
        changes = [types.TextDocumentContentChangePartial(e.range, e.new_text) for e in edits]
        document = types.VersionedTextDocumentIdentifier(self.versions[uri], uri)
        self.text_document_did_change(types.DidChangeTextDocumentParams(document, changes[::-1]))


async def edit_ms(folder: Path, model: ScriptedModel) -> float:
    file = folder / "large.py"
    file.write_text("".join(f"value_{n} = compute({n}, 'some argument')\n" for n in range(50_000)))
    for n in range(1, 50_000, 50_000 // EDITS):
        model.script(Call("edit", filePath="large.py", oldString=f"({n},", newString="(-1,"))
    model.script("Done.")
    editor = EchoingEditor()
    await editor.start([folder], capabilities())
    editor.open(file)
    session = (await editor.prompt())["session"]
    await editor.shutdown_session()
    await editor.stop()
    entries = Store().entries(session)
    starts = [entry.at for entry in entries if isinstance(entry, ToolStart)]
    ends = [entry.at for entry in entries if isinstance(entry, ToolResult) and entry.diff]
    taken = statistics.median(end - start for start, end in zip(starts, ends, strict=True))
    return 1000 * taken


def main() -> None:
    with tempfile.TemporaryDirectory() as scratch, ScriptedModel() as model:
        os.environ.update(HOME=scratch, **model.environment())
        folder = Path(scratch, "project").resolve()
        folder.mkdir()
        print(f"One edit in 50,000 lines: {asyncio.run(edit_ms(folder, model)):.0f} ms")


if __name__ == "__main__":
    main()
