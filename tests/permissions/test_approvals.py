import pytest

from keel.conversation.errors import KeelError
from tests.support.editor import Answer, labels
from tests.support.harness import write_files
from tests.support.model import Call


async def allow(harness, model, call, choice):
    harness.editor.answer = lambda question: Answer(choice)
    model.script(call, "Ok.")
    await harness.run_turn()
    assert choice in labels(harness.editor.questions[-1])


@pytest.mark.parametrize(("scope", "elsewhere"), [("session", "asked"), ("project", "ran")])
async def test_a_pattern_is_kept_until_it_is_removed(attempt, harness, model, scope, elsewhere):
    await allow(
        harness, model, Call("bash", command="touch a"), f"Allow `touch *` for this {scope}"
    )
    assert harness.editor.questions[-1].session == harness.session_id
    await harness.restart()
    assert await attempt(Call("bash", command="touch b")) == "ran"
    assert await attempt(Call("bash", command="touch b; mkdir c")) == "asked"
    assert await attempt(Call("bash", command="touch ../b")) == "asked"
    first, harness.session_id = harness.session_id, None
    assert await attempt(Call("bash", command="touch b")) == elsewhere

    harness.session_id = first
    [approval] = await (await harness.keel.sessions.get(first)).approvals()
    assert (approval.scope, approval.permission, approval.pattern) == (scope, "bash", "touch *")
    await (await harness.keel.sessions.get(first)).remove_approval(approval.id)
    assert await attempt(Call("bash", command="touch b")) == "asked"
    with pytest.raises(KeelError, match="no approval"):
        await (await harness.keel.sessions.get(first)).remove_approval(approval.id)


async def test_a_deny_beats_an_approval(attempt, harness, model, configure):
    await allow(harness, model, Call("bash", command="touch a"), "Allow `touch *` for this project")
    configure(permission={"bash": {"touch b": "deny"}})
    assert await attempt(Call("bash", command="touch b")) == "denied"


async def test_approval_to_read_a_folder_covers_no_secret_and_no_edit(
    attempt, harness, model, project
):
    write_files(project.parent, {"lib/a": "", "lib/b": "", "lib/.env": "hunter2"})
    choice = f"Allow read `{project.parent}/lib/*` for this session"
    await allow(harness, model, Call("read", filePath="../lib/a"), choice)
    assert await attempt(Call("read", filePath="../lib/b")) == "ran"
    assert await attempt(Call("write", filePath="../lib/c", content="x")) == "asked"
    assert await attempt(Call("read", filePath="../lib/.env")) == "asked"
    assert labels(harness.editor.questions[-1]) == ("Allow", "Refuse")
