import asyncio

import pytest
from lsprotocol import types
from pygls.exceptions import JsonRpcException

from tests.support.lsp import LspEditor, capabilities, lines, until
from tests.support.model import MODELS, Call


@pytest.fixture
def other(tmp_path):
    folder = tmp_path.resolve() / "other"
    folder.mkdir()
    (folder / "AGENTS.md").write_text("Rules of the other folder.")
    (folder / "b.py").write_text("b = 2\n")
    return folder


async def test_with_no_key_an_action_is_offered_and_names_the_fix(start, project):
    editor = await start(initialization_options={"model": "a/b", "settings": {"apiKey": "k"}})
    (project / "a.py").write_text("x\n")
    action = (await editor.actions(editor.open(project / "a.py"), lines(0, 0)))["Keel: Explain"]
    assert (
        "ignored `model`. Its settings belong in `initializationOptions.settings`"
        in editor.shown_messages
    )
    assert "`apiKey` is not a setting" in editor.shown_messages
    with pytest.raises(JsonRpcException, match="ANTHROPIC_API_KEY"):
        await editor.run(action.command.command, *action.command.arguments)
    assert "ANTHROPIC_API_KEY" in editor.messages[-1].message

    editor.configure({"model": "a/b"})
    await until(lambda: "belong in the `keel` section" in editor.shown_messages)
    editor.configure({"keel": {"hover": "sometimes"}})
    await until(lambda: "Correct or remove that setting" in editor.shown_messages)


async def test_settings_come_at_the_start_by_notice_or_on_request(start, model, monkeypatch):
    monkeypatch.delenv("KEEL_MODEL")
    editor = await start(initialization_options={"settings": {"model": MODELS["chat"]}})
    model.script("One.", "Two.")
    await editor.prompt()
    editor.configure({"keel": {"model": MODELS["responses"]}})
    await editor.run("keel.newSession")
    editor.answers.append("Trust")
    await editor.prompt()
    assert [request.wire for request in model.requests] == ["chat", "responses"]
    editor.set_configuration({"pulled": 1}, section="keel")
    editor.configure(None)
    await until(lambda: "`pulled` is not a setting" in editor.shown_messages)


async def test_a_plain_editors_section_loosens_nothing_without_trust(editor, model, project):
    editor.configure({"keel": {"permission": {"bash": "allow"}}})
    model.script(Call("bash", command="touch made"), "Refused.")
    editor.answers += ["Not now", "Refuse"]
    await editor.prompt()
    assert "The editor's `keel` section sets `permission`" in editor.questions[0].message
    assert not (project / "made").exists()


@pytest.mark.parametrize("is_plugin", [False, True])
async def test_an_editor_that_gives_no_settings_is_asked_for_them(project, is_plugin):
    editor = LspEditor()
    editor.set_configuration({"pulled": 1}, section="keel")
    await editor.start([project], capabilities(input=True) if is_plugin else capabilities())
    await editor.run("keel.jobs")  # Its own requests come before this answer.
    await until(lambda: ("`pulled` is not a setting" in editor.shown_messages) != is_plugin)
    await editor.shutdown_session()
    await editor.stop()
    assert editor.registered == ([] if is_plugin else [types.WORKSPACE_DID_CHANGE_CONFIGURATION])


async def test_a_finding_is_reported_once(start, model, project):
    (project / "keel.json").write_text('{"colour": 1}')
    (project / ".cursorrules").write_text("Theirs.")
    editor = await start()
    await until(lambda: "`colour`" in editor.shown_messages)
    model.script("One.", "Two.")
    await editor.prompt()
    editor.configure({"keel": {}})
    await editor.prompt()
    assert (
        editor.shown_messages.count("`colour`"),
        editor.shown_messages.count(".cursorrules"),
    ) == (1, 1)


async def test_folders_come_and_go(editor, model, project, other):
    def change(added=(), removed=()):
        event = types.WorkspaceFoldersChangeEvent(list(added), list(removed))
        editor.workspace_did_change_workspace_folders(types.DidChangeWorkspaceFoldersParams(event))

    folder = types.WorkspaceFolder(other.as_uri(), "other")
    read = Call("read", filePath=str(other / "b.py"))
    model.script("Hello.", read, "Read.", "Hello.", read, "Refused.")
    first = (await editor.prompt())["session"]
    change(added=[folder])
    await editor.prompt()
    assert "b = 2" in model.requests[-1].latest
    assert "Rules of the other folder." in model.requests[-1].latest

    await editor.run("keel.newSession", {"uri": (other / "b.py").as_uri()})
    await editor.prompt()
    assert "Rules of the other folder." in model.requests[-1].system

    change(removed=[folder])
    editor.answers.append("Refuse")
    await editor.prompt(session=first)
    (question,) = editor.questions
    assert "outside the workspace" in question.message


@pytest.mark.parametrize("source", ["root_uri", "root_path", "a file"])
async def test_a_client_need_not_send_workspace_folders(start, model, other, source):
    roots = {"root_uri": other.as_uri(), "root_path": str(other)}
    editor = await start([], **({source: roots[source]} if source in roots else {}))
    model.script("Hello.")
    await editor.prompt(uri=None if source in roots else (other / "b.py").as_uri())
    assert "Rules of the other folder." in model.requests[0].system


DENY = {"permission": {"read": {"a.txt": "deny"}}}


async def test_a_prompt_waits_for_the_editors_settings_or_fails(model, project):
    (project / "a.txt").write_text("hunter2")
    editor, answers, asked = LspEditor(), asyncio.Queue(), []

    async def answer(params):
        asked.append(params)
        if isinstance(settings := await answers.get(), Exception):
            raise settings
        return [settings]

    editor.protocol.fm.features[types.WORKSPACE_CONFIGURATION] = answer
    editor.report_server_error = lambda *_: None
    await editor.start([project], capabilities())
    try:
        model.script(Call("read", filePath="a.txt"), "Denied.")
        first = asyncio.create_task(editor.prompt())
        await until(lambda: asked)
        await editor.run("keel.sessions")  # The server has taken the prompt by now.
        answers.put_nowait(JsonRpcException("Busy", 1))
        with pytest.raises(JsonRpcException, match="may hold permission rules"):
            await first
        second = asyncio.create_task(editor.prompt())
        await until(lambda: len(asked) == 2)
        assert not model.requests
        answers.put_nowait(DENY)
        await second
        assert "denies" in model.requests[1].latest
    finally:
        await editor.shutdown_session()
        await editor.stop()


@pytest.mark.parametrize("options", [{"settings": DENY}, DENY])
async def test_a_deny_in_the_start_options_outlasts_a_section(start, model, project, options):
    (project / "a.txt").write_text("hunter2")
    editor = await start(initialization_options=options)
    editor.configure({"keel": {"hover": "off"}})
    model.script(Call("read", filePath="a.txt"), "Denied.")
    await editor.prompt()
    assert "denies" in model.requests[1].latest
