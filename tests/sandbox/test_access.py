"""What a grant gives to commands, and how it is asked for."""

import pytest

from keel.api import ApprovalRequest
from keel.cli.terminal import Terminal
from tests.support.changes import commit, tree
from tests.support.editor import Answer, labels
from tests.support.harness import write_files
from tests.support.model import Call

pytestmark = pytest.mark.usefixtures("sandbox_on")


async def test_what_the_file_tools_may_edit_is_not_writable_for_commands(
    harness, run, run_calls, settings, home
):
    write_files(home, {"notes/keep": "", "ruled/keep": "text"})
    settings(permission={"external_directory": {"~/ruled/*": "allow"}})
    harness.editor.answer = lambda question: Answer(labels(question)[1])
    await run_calls(Call("write", filePath=str(home / "notes/a"), content="x"))
    harness.editor.refuse()
    assert (await run("cat ~/ruled/keep; rm ~/*/keep")).startswith("text")
    assert "refused" in await run("rm ~/notes/keep", access=["write:~/notes"])
    assert (home / "notes/keep").exists() and (home / "ruled/keep").exists()


async def test_a_remembered_write_is_asked_once_and_named_by_undo(
    harness, run, allow, questions, home, project
):
    write_files(project, {"script": "touch ~/.app/b c"})
    await run("true", access=["write:~/.app"])
    assert not (home / ".app").exists()
    allow()
    await run("touch ~/.app/a", access=["write:~/.app"])
    allow("Allow commands to change `~/.app/*` for this session")
    for _ in range(2):
        await run("true", access=["write:~/.app"], reason="Logs")
    await run("sh script")
    assert (sorted(tree(home / ".app")), len(questions)) == (["a", "b"], 3)
    assert questions[2].title == (
        "Let this command change ~/.app with no undo? (~/.app is outside the workspace) "
        "The agent's reason: “Logs”"
    )
    assert "`sh script`" in str(await harness.session.undo())


@pytest.mark.parametrize("how", ["write", "read", "the user's link", "rule"])
async def test_a_link_that_a_command_made_widens_nothing(run, settings, project, home, how):
    write_files(home, {"docs/n": "hunter2"})
    (home / "link").symlink_to(out := project / "gen/out")
    if how == "rule":
        settings(permission={"external_directory": {f"{out}/*": "allow"}})
    else:
        settings(sandbox={how: [str(out)]} if " " not in how else {"write": ["~/link"]})
    await run("mkdir gen; ln -s ~/docs gen/out")
    settings_file = home / ".config/keel/keel.json"
    settings_file.write_text(settings_file.read_text() + "\n")
    assert "hunter2" not in await run("cat ~/docs/n; touch ~/docs/marker")
    assert list(tree(home / "docs")) == ["n"]


async def test_the_users_own_link_in_a_setting_is_followed(run, settings, home):
    write_files(home, {"disk/n": "text"})
    (home / "data").symlink_to("disk")
    settings(sandbox={"read": ["~/data"]})
    assert await run("cat ~/disk/n") == "text"


async def test_full_access_is_remembered_exactly_unless_every_program_needs_it(
    run, questions, project
):
    write_files(project, {"a": ""})
    commit(project)
    await run("git checkout x && python3 -m unittest")
    await run("cat /etc/hostname", access=["full"])
    await run("cp a b", access=["full"])
    exact = "Allow this exact command outside the sandbox for this session"
    assert [labels(question)[1] for question in questions] == [exact] * 3


async def test_a_job_is_said_to_share_its_port(run, questions):
    await run("true", access=["port:5432"], background=True)
    await run("true", access=["port:5432"])
    assert ["other commands" in question.title for question in questions] == [True, False]


async def test_without_a_terminal_the_refused_access_is_named(capsys):
    title = "Let this command connect to a.invalid?"
    request = ApprovalRequest(session=None, title=title, detail="", options=(), widens_sandbox=True)
    assert await Terminal().ask(request) is None
    said = capsys.readouterr().err
    assert said.index("a.invalid") < said.index("`sandbox`") < said.index("--yes")
