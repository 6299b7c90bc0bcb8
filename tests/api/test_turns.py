"""Whole turns, with the tools, sub-agents and summaries that they use."""

from keel.api import TranscriptPage, parse_page_path
from tests.support.calls import edit, read
from tests.support.editor import Answer
from tests.support.harness import write_files
from tests.support.model import Call
from tests.support.web_server import WebServer


async def test_the_agent_plans_asks_fetches_and_searches(harness, model, project):
    (project / "a.py").write_text("total = add(1, 2)\n")
    options = [{"label": "SQLite"}, {"label": "Postgres"}]
    answers = iter(["Postgres", "Allow"])
    harness.editor.answer = lambda request: Answer(next(answers))
    with WebServer() as site:
        site.pages["/"] = "<html><h2>Release notes</h2>"
        model.script(
            Call("todowrite", todos=[{"content": "Pick a store", "status": "in_progress"}]),
            Call("question", questions=[{"question": "Which store?", "options": options}]),
            Call("webfetch", url=site.url),
            Call("ast_grep", pattern="add($$$)", lang="python"),
            "Done.",
        )
        await harness.run_turn()
    question, approval = (request.title + request.detail for request in harness.editor.questions)
    assert "Which store?" in question
    assert site.url in approval
    sent = str(model.requests[-1])
    for result in ("Saved; 1 left.", "1. Postgres", "## Release notes", "1: total = add(1, 2)"):
        assert result in sent


async def test_a_sub_agents_transcript_opens_and_its_edits_are_undone(harness, model, project):
    write_files(project, {"a": "old\n"})
    task = Call("task", description="Renew", prompt="Renew a.", subagent_type="general")
    model.script(task, edit("old", "new"), "Did.", "Ok.")
    await harness.run_turn()
    assert "lookup" not in model.requests[0].tools
    pages = harness.keel.pages
    [link] = await pages.links(TranscriptPage(harness.session_id))
    assert "Renew a." in await pages.text(parse_page_path(link.target.removeprefix("keel:///")))
    assert harness.keel.sessions.last_active_id == harness.session_id
    await harness.session.undo()
    assert (project / "a").read_text() == "old\n"


async def test_a_buffer_that_opens_with_replaced_text_is_stale(harness, model, project):
    (file := project / "b.py").write_text("old\n")
    model.script(edit("old", "new", "b.py"), "Ok.")
    await harness.run_turn()
    for buffer_text, result in [("old\n", "1: new"), ("typed\n", "1: typed")]:
        harness.editor.buffers.opened(file, buffer_text, 1)
        model.script(read("b.py"), "Ok.")
        await harness.run_turn()
        assert model.requests[-1].results == [result]


async def test_waiting_for_a_summary_that_fails_says_so(harness, model):
    model.script("Hello.")
    model.default_reply = " "
    await harness.run_turn()
    await harness.session.compact()
    ended, _ = await harness.session.wait_for_summary()
    assert (ended.outcome, ended.message) == ("failed", "The summary was empty.")
