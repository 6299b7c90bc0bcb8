from tests.support.harness import write_files
from tests.support.lsp import capabilities
from tests.support.model import Call


async def test_new_errors_and_lookups_come_from_the_editor(model, start, project):
    write_files(
        project, {"a.py": "import b\n🙂 = b.old()\n", "b.py": "def old(): ...\n", ".env": "old=1"}
    )
    announces, asked = capabilities(), []
    announces.experimental = {"keel": {"code": True}}
    editor = await start(announces=announces)
    a, b, secret = ((project / name).as_uri() for name in ("a.py", "b.py", ".env"))

    @editor.feature("keel/errors")
    def errors(params):
        known = {"uri": a, "line": 1 if params.wait else 0, "text": "Unused import"}
        if "gone" in (project / "a.py").read_text():
            return [known, {"uri": a, "line": 1, "text": "No attribute gone"}]
        return [known]

    @editor.feature("keel/lookup")
    def lookup(params):
        asked.append((params.operation, params.position.line, params.position.character))
        return [{"uri": b, "line": 0}, {"uri": secret, "line": 0}]

    model.script(
        Call("lookup", operation="definition", filePath="a.py", symbol="b.old"),
        Call("edit", filePath="a.py", oldString="old", newString="gone"),
        "Oh.",
    )
    await editor.prompt()
    assert "lookup" in model.requests[0].tools
    assert asked == [("definition", 1, 9)]
    assert model.requests[1].results == ["b.py:1: def old(): ..."]
    assert model.requests[2].results == [
        "Edited a.py.\nNew errors in the editor (1):\na.py:2: No attribute gone"
    ]
