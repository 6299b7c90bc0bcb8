from tests.support.lsp import file_at, until
from tests.support.model import Call


async def test_output_shows_live_and_a_job_is_listed_and_stopped(editor, model, project):
    model.script(
        Call("bash", command="sleep 600", background=True),
        Call("bash", command="seq 41 42; until [ -e go ]; do sleep 0.01; done"),
        "Done.",
    )
    transcript = (await editor.run("keel.unasked", {"on": True}))["transcript"]
    await editor.prompt(wait=False)
    await until(lambda: any((e.message or "").endswith(": 42") for e in editor.progress_shown()))
    assert "done: 42" in await editor.page(transcript)
    (project / "go").touch()
    await editor.wait_for_turns()

    (job,) = (await editor.run("keel.jobs"))["jobs"]
    assert (job["command"], job["running"]) == ("sleep 600", True)
    assert file_at(job["log"]).exists()
    assert not (await editor.run("keel.stopJob", {"id": job["id"]}))["running"]
    model.script("So it is.")
    await editor.prompt()
    assert "(`sleep 600`): stopped" in model.requests[-1].latest


async def test_a_note_is_approved_and_listed(editor, model):
    model.script(Call("memory", name="build", content="Use ninja."), "Noted.")
    editor.answers.append("Allow")
    await editor.prompt()
    (note,) = (await editor.run("keel.showMemory"))["notes"]
    assert (note["name"], file_at(note["uri"]).read_text()) == ("build", "Use ninja.\n")
    assert len(editor.questions) == 1
