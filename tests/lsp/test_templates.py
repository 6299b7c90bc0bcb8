from tests.support.harness import write_files
from tests.support.lsp import lines, until


async def test_a_command_is_listed_and_runs_on_a_selection(editor, project, model):
    write_files(project, {".keel/commands/tidy.md": "Tidy this up.", "a.py": "x = 1\n"})
    uri = editor.open(project / "a.py")
    listed = await editor.run("keel.commands")
    assert [command["name"] for command in listed] == ["init", "review", "tidy"]
    run = (await editor.actions(uri, lines(0, 0)))["Keel: /tidy"].command
    assert model.requests == []
    model.script("Tidied.")
    await editor.run(run.command, *run.arguments)
    await editor.wait_for_turns()
    assert "Tidy this up." in model.requests[0].latest
    assert "x = 1" in model.requests[0].latest


async def test_a_reviews_findings_are_diagnostics(editor, project, model):
    write_files(
        project, {"a.py": "x = 1\ny = 2\n", "keel.json": '{"nonsense": 1}', "../out.py": ""}
    )
    code, settings = (project / "a.py").as_uri(), editor.open(project / "keel.json")

    def shown(uri):
        return [
            (diagnostic.source, diagnostic.range.start.line)
            for diagnostic in editor.diagnostics.get(uri, [])
        ]

    await until(lambda: shown(settings))
    first = "- `a.py:2`: error: Unused.\n../out.py:1: error: Outside.\ngone.py:1: info: Gone."
    model.script(first, "keel.json:1: warning: Odd.")
    await editor.prompt("/review")
    assert await until(lambda: shown(code)) == [("keel review", 1)]
    await editor.prompt("/review")
    await until(lambda: shown(settings) == [("keel", 0), ("keel review", 0)])
    assert shown(code) == []
    assert set(editor.diagnostics) == {code, settings}
    await editor.run("keel.clearFindings")
    await until(lambda: shown(settings) == [("keel", 0)])
