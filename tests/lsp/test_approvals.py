from tests.support.lsp import until
from tests.support.model import Call


async def test_a_pattern_is_approved_listed_and_removed_and_auto_approve_shows(
    editor, model, project
):
    assert (await editor.run("keel.approvals"))["approvals"] == []
    model.script(Call("bash", command="touch a"), Call("bash", command="touch b"), "Done.")
    await editor.prompt(wait=False)
    (question,) = await until(lambda: editor.questions)
    editor.answers.append(next(a.title for a in question.actions if "project" in a.title))
    await editor.wait_for_turns()
    (approval,) = (await editor.run("keel.approvals"))["approvals"]
    assert (approval["scope"], approval["pattern"]) == ("project", "touch *")
    assert approval["description"] == "bash touch *"
    await editor.run("keel.removeApproval", {"id": approval["id"]})
    assert (await editor.run("keel.approvals"))["approvals"] == []

    transcript = (await editor.run("keel.unasked", {"on": True}))["transcript"]
    model.script(Call("bash", command="touch c"), "Done.")
    await editor.prompt()
    await editor.wait_for_turns(2)
    assert (len(editor.questions), sorted(p.name for p in project.iterdir())) == (1, list("abc"))
    titles = [report.title for report in editor.progress_shown() if report.kind == "begin"]
    assert titles == ["Keel", "Keel (auto-approving commands)"]
    assert "(auto-approving commands)\n" in await editor.page(transcript)
    await editor.run("keel.unasked", {"on": False})
    assert "auto-approving" not in await editor.page(transcript)
