import pytest
from lsprotocol import types
from lsprotocol.types import DiagnosticSeverity as Severity

from tests.support.lsp import lines, until
from tests.support.model import Call


async def published(editor, uri):
    """The next diagnostics for the file."""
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


async def test_saving_one_file_tells_another_that_it_is_shadowed(editor, opened):
    claude = opened("CLAUDE.md", "Old rules.")
    assert await published(editor, claude) == []
    editor.save(opened("AGENTS.md", "New rules."))
    (shadowed,) = await published(editor, claude)
    assert shadowed.severity == Severity.Information
    assert "leaves this file out.** Shadowed by AGENTS.md" in await editor.hover(claude, 0)
    assert (await lenses(editor, claude))[0].command.title.endswith("tokens, shadowed")


async def test_unsaved_settings_are_checked(editor, opened):
    uri = opened("keel.jsonc", '{\n  // Mine.\n  "colour": 1,\n}\n')
    (unknown,) = await published(editor, uri)
    assert (unknown.range.start.line, unknown.severity) == (2, Severity.Warning)
    editor.type(uri, '\n  "hover": "sometimes",', after="1,")
    errors = [each for each in await published(editor, uri) if each.severity == Severity.Error]
    assert [each.range.start.line for each in errors] == [3]


async def test_a_claim_is_trusted_from_its_line(editor, opened, project):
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


async def test_the_lens_agrees_with_the_context_document(editor, opened, model, project):
    uri = opened(".claude/rules/python.md", "---\npaths: ['*.py']\n---\nUse tabs.\n")
    (project / "a.py").write_text("x\n")
    (lens,) = await lenses(editor, uri)
    assert lens.range.start.line == 0 and "will load on a read" in lens.command.title
    model.script(Call("read", filePath="a.py"), "Read.")
    await editor.prompt()
    run = (await lenses(editor, uri))[0].command
    document = await editor.page((await editor.run(run.command, *run.arguments))["uri"])
    row = next(line for line in document.split("\n") if line.startswith("| .claude/rules/python"))
    assert run.title == f"Keel: about {row.split('|')[3].strip()} tokens, injected at step 2"


async def test_a_skill_says_whether_it_is_loaded_or_shadowed(editor, opened, model):
    text = "---\nname: pdf\ndescription: For PDFs.\n---\nUse qpdf.\n"
    uri, other = (opened(f"{place}/skills/pdf/SKILL.md", text) for place in (".keel", ".claude"))
    assert await published(editor, uri) == [] and len(await published(editor, other)) == 1
    assert "Keel leaves this file out" in await editor.hover(other, 4)
    assert (await lenses(editor, uri))[0].command.title.endswith("tokens, loads on demand")
    model.script(Call("skill", name="pdf"), "Loaded.")
    transcript = (await editor.prompt())["transcript"]
    assert (await lenses(editor, uri))[0].command.title.endswith("tokens, injected at step 2")
    mark = (await editor.page(transcript)).split("\n").index("- ◆ Skill loaded: `pdf`")
    assert "Use qpdf." in await editor.hover(transcript, mark)
