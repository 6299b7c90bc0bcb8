import pytest
from lsprotocol import types
from lsprotocol.types import DiagnosticSeverity as Severity

from tests.support.lsp import lines, until

SKILL = "---\nname: pdf\ndescription: For PDFs.\n---\nUse qpdf.\n"


async def published(editor, uri):
    """Waits for the next diagnostics for the file."""
    await until(lambda: uri in editor.diagnostics)
    return list(editor.diagnostics.pop(uri))


async def lenses(editor, uri):
    params = types.CodeLensParams(types.TextDocumentIdentifier(uri))
    return list(await editor.text_document_code_lens_async(params))


@pytest.fixture
def opened(editor, project):
    def opened(name, text):
        (project / name).parent.mkdir(parents=True, exist_ok=True)
        (project / name).write_bytes(text.encode())
        return editor.open(project / name)

    return opened


async def test_a_rule_file_is_checked_as_it_is_typed_until_it_is_closed(editor, opened):
    code, uri = opened("a.py", "@./gone.md\n"), opened("AGENTS.md", "Be brief.\r\nSee 🙂\r\n")
    assert await published(editor, uri) == []
    editor.type(uri, " @./gone.md", after="🙂")
    (broken,) = await published(editor, uri)
    assert broken.range == types.Range(types.Position(1, 0), types.Position(1, 17))
    assert broken.severity == Severity.Warning and "Broken import" in broken.message
    editor.text_document_did_close(
        types.DidCloseTextDocumentParams(types.TextDocumentIdentifier(uri))
    )
    assert await published(editor, uri) == []
    assert code not in editor.diagnostics and await lenses(editor, code) == []
    assert await published(editor, opened(".keel/skills/pdf/SKILL.md", SKILL)) == []


async def test_saving_one_file_tells_another_that_it_is_shadowed(editor, opened):
    claude = opened("CLAUDE.md", "Old rules.")
    assert await published(editor, claude) == []
    editor.save(opened("AGENTS.md", "New rules."))
    (shadowed,) = await published(editor, claude)
    assert shadowed.severity == Severity.Information
    assert "leaves this file out.** Shadowed by AGENTS.md" in await editor.hover(claude, 0)
    (lens,) = await lenses(editor, claude)
    run = lens.command
    assert lens.range.start.line == 0
    assert run.title.startswith("Keel: about ") and run.title.endswith("tokens, shadowed")
    assert "CLAUDE.md" in await editor.page((await editor.run(run.command, *run.arguments))["uri"])


async def test_unsaved_settings_are_checked(editor, opened):
    uri = opened("keel.jsonc", '{\n  // Mine.\n  "colour": 1,\n}\n')
    (unknown,) = await published(editor, uri)
    assert (unknown.range.start.line, unknown.severity) == (2, Severity.Warning)
    editor.type(uri, '\n  "hover": "sometimes",', after="1,")
    errors = [error for error in await published(editor, uri) if error.severity == Severity.Error]
    assert [error.range.start.line for error in errors] == [3]


async def test_an_import_is_trusted_through_a_code_action_on_its_line(editor, opened, project):
    (project.parent / "team.md").write_text("The team's rule.")
    uri = opened("AGENTS.md", "Be brief.\n\n@../team.md\n")
    assert len(await published(editor, uri)) == 1
    title = "Keel: Review and trust…"
    assert title not in await editor.actions(uri, lines(0, 0))
    run = (await editor.actions(uri, lines(2, 2), only=["quickfix"]))[title].command
    for answer, left in (("Not now", 1), ("Trust", 0)):
        editor.answers.append(answer)
        await editor.run(run.command, *run.arguments)
        assert len(await published(editor, uri)) == left
    await editor.run("keel.trust")
    assert "Nothing that is saved" in editor.shown_messages and len(editor.questions) == 2
