from tests.support.model import Call
from tests.support.web_server import WebServer


async def test_the_agent_plans_asks_fetches_and_searches(editor, model, project):
    (project / "a.py").write_text("total = add(1, 2)\n")
    options = [{"label": "SQLite"}, {"label": "Postgres"}]
    with WebServer() as site:
        site.pages["/"] = "<html><h2>Release notes</h2>"
        model.script(
            Call("todowrite", todos=[{"content": "Pick a store", "status": "in_progress"}]),
            Call("question", questions=[{"question": "Which store?", "options": options}]),
            Call("webfetch", url=site.url),
            Call("ast_grep", pattern="add($$$)", lang="python"),
            "Done.",
        )
        editor.answers.extend(["Postgres", "Allow"])
        await editor.prompt()
    asked, approval = editor.questions
    assert "Which store?" in asked.message
    assert site.url in approval.message
    sent = str(model.requests[-1])
    for result in ("Saved; 1 left.", "1. Postgres", "## Release notes", "1: total = add(1, 2)"):
        assert result in sent
