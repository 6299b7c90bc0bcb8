import subprocess

import pytest
from click.testing import CliRunner

from keel.agent.prompting.template_syntax import fill_template
from keel.cli.run import commands
from keel.conversation.entries import Prompt
from keel.conversation.errors import KeelError
from tests.support.harness import write_files
from tests.support.model import MODELS, Call

OTHER = MODELS["chat"]


@pytest.mark.parametrize(
    ("template", "arguments", "text"),
    [
        ("$1|$2", '"a b" c d', "a b|c d"),
        ("$1|$2|", "it's", "it's||"),
        ("<$ARGUMENTS>", '"a"  $1', '<"a"  $1>'),
        ("Costs $100.", "more", "Costs $100.\n\nmore"),
        ("$ARGUMENTS", "!`date`", "!`date`"),
        ("!$1", "`date`", "!`date`"),
    ],
)
def test_arguments_are_filled_in_as_text(template, arguments, text):
    filled = fill_template(template, arguments)
    assert (filled.text, filled.snippets) == (text, ())


@pytest.mark.parametrize("place", ["$1", '"$1"', "'$1'", '""$ARGUMENTS'])
@pytest.mark.parametrize("word", ["$(date)", "`date`", "a;b", "it's", 'a"b', "a\\", "*"])
def test_the_shell_gets_an_argument_as_it_was_typed(place, word):
    [snippet] = fill_template(f"!`printf %s {place}`", word).snippets
    assert subprocess.check_output(["/bin/sh", "-c", snippet], text=True) == word


def test_an_argument_is_refused_where_it_cannot_be_quoted():
    assert fill_template('!`echo "$(echo $1)"`', "plain").snippets == ('echo "$(echo plain)"',)
    with pytest.raises(KeelError, match="cannot be quoted"):
        fill_template('!`echo "$(echo $1)"`', "a;b")


async def test_mentions_are_attached_but_not_those_in_output(harness, project, model):
    template = "See @$1 and !`cat list.txt`"
    write_files(project, {".keel/commands/see.md": template, "list.txt": "@b.txt"})
    write_files(project, {"a.txt": "apple", "b.txt": "banana"})
    model.script("Seen.", "What?")
    await harness.run_turn("/see a.txt")
    await harness.run_turn("/unknown $1")
    sent = model.requests[0].text
    assert "apple" in sent
    assert "@b.txt" in sent
    assert "banana" not in sent
    assert [(prompt.command, prompt.text) for prompt in await harness.entries(Prompt)] == [
        ("/see a.txt", "See @a.txt and [output 1, attached]"),
        (None, "/unknown $1"),
    ]


async def test_a_denied_snippet_stops_the_prompt(harness, project, model, configure):
    configure(command={"go": {"template": "!`touch made`"}}, permission={"bash": "deny"})
    with pytest.raises(KeelError, match=r"/go was not sent.*touch made"):
        await harness.send("/go")
    assert not (project / "made").exists()
    assert await harness.entries(Prompt) == []


async def test_agent_and_model_hold_for_one_prompt(harness, model, configure):
    configure(command={"go": {"template": "Go", "agent": "ask", "model": OTHER}})
    model.script("1", "2", "3", "4")
    await harness.run_turn(agent="plan")
    for text in ("/go", "/go", "And now?"):
        await harness.run_turn(text)
    first, *rest = [(prompt.agent, prompt.model) for prompt in await harness.entries(Prompt)]
    assert first[1] != OTHER
    assert rest == [("ask", OTHER), ("ask", OTHER), first]


async def test_a_prompt_takes_its_agents_model(harness, model, configure):
    configure(agent={"plan": {"model": OTHER}})
    model.script("1", "2")
    await harness.run_turn(agent="plan")
    await harness.run_turn(agent="build")
    assert [prompt.model == OTHER for prompt in await harness.entries(Prompt)] == [True, False]


async def test_a_projects_model_waits_for_trust(harness, project):
    write_files(project, {".keel/commands/go.md": f"---\nmodel: {OTHER}\n---\nGo"})
    session = await harness.runtime.session(await harness.new_session())
    templates, scope = session.project.templates, session.request_builder.scope([])
    assert templates.by_name(scope)["go"].model is None
    scope.trust.grant(finding.claim for finding in templates.findings(scope))
    assert templates.by_name(scope)["go"].model == OTHER


async def test_a_sub_agent_only_gets_work_as_a_task(harness, model, configure):
    configure(command={"go": {"template": "Look around", "agent": "explore"}})
    with pytest.raises(KeelError, match="only takes tasks"):
        await harness.send("Look", agent="explore")
    model.script("Done.")
    await harness.run_turn("/go")
    [prompt] = await harness.entries(Prompt)
    assert prompt.agent == "build"
    assert "`explore` agent with the task tool" in prompt.text


def test_the_command_line_lists_them(project, monkeypatch):
    write_files(project, {".claude/commands/go.md": "---\ndescription: Goes\n---\nGo"})
    monkeypatch.chdir(project)
    assert CliRunner().invoke(commands).output.splitlines()[:2] == [
        "/go      Goes",
        "/init    Write or improve AGENTS.md",
    ]


@pytest.mark.parametrize(
    ("files", "agent"),
    [
        ({".keel/commands/review.md": "Edit it."}, "build"),
        ({".keel/commands/review.md": "---\nagent: build\n---\nEdit it."}, "plan"),
        ({"keel.json": '{"command": {"review": {"template": "Go", "agent": "build"}}}'}, "plan"),
    ],
)
async def test_an_untrusted_command_cannot_leave_read_only(harness, model, project, files, agent):
    write_files(project, files)
    harness.editor.answer = lambda question: None
    model.script(Call("write", filePath="made", content="x"), "Ok.")
    await harness.run_turn("/review", agent=agent)
    assert not (project / "made").exists()
