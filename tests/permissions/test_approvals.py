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


def bash(command, **options):
    return Call("bash", command=command, **options)


async def test_everyday_spellings_are_covered_by_the_natural_rule(attempt, configure, project):
    write_files(project, {".venv/bin/activate": "", "manage.py": "", ".env": ""})
    allowed = ["touch *", "tee *", "python manage.py *", "source .venv/bin/activate", "A=1 mkdir *"]
    configure(permission={"bash": dict.fromkeys(allowed, "allow") | {"mkdir x": "deny"}})
    expected = {
        "source .venv/bin/activate && touch a": "ran",
        "DEBUG=1 python manage.py test": "ran",
        'touch a; echo "exit $?"; [ $? -eq 0 ] && exit $?': "ran",
        "touch a 2>/dev/null | tee /dev/null; cat /dev/null": "ran",
        "A=1 mkdir b": "ran",
        "A=1 mkdir x": "denied",
        "A=2 mkdir c": "asked",
        "A=1 ls": "asked",
        "PATH=. touch a": "asked",
        "LD_PRELOAD=a.so touch a": "asked",
        "NODE_OPTIONS=--require=./a timeout 5 touch a": "asked",
        "source other/bin/activate && touch a": "asked",
        "python other.py": "asked",
    }
    assert {command: await attempt(bash(command)) for command in expected} == expected


async def test_an_exact_command_is_remembered_literally_and_for_its_folder(
    attempt, harness, model, project, configure
):
    write_files(project, {"sub/a": ""})
    command = "echo $HOME *"
    await allow(harness, model, bash(command), "Allow this exact command for this session")
    assert len(labels(harness.editor.questions[-1])) == 4
    [approval] = await harness.session.approvals()
    assert approval.description == f"exactly `{command}` in {project}"
    assert await attempt(bash(command)) == "ran"
    assert await attempt(bash("echo $HOME b")) == "asked"
    assert await attempt(bash(command, workdir="sub")) == "asked"
    for action, outcome in (("ask", "asked"), ("deny", "denied")):
        configure(permission={"bash": {"echo *": action}})
        assert await attempt(bash(command)) == outcome


async def test_an_exact_command_is_offered_beside_a_pattern_and_covers_no_secret(
    attempt, harness, model, project
):
    write_files(project, {"a.txt": ""})
    await allow(harness, model, bash("cp *.txt b"), "Allow this exact command for this project")
    assert "Allow `cp *` for this project" in labels(harness.editor.questions[-1])
    assert await attempt(bash("cp *.txt b")) == "ran"
    assert await attempt(bash("cp a.txt b")) == "asked"
    write_files(project, {".env": "hunter2"})
    (project / "link.txt").symlink_to(".env")
    assert await attempt(bash("cp *.txt b")) == "asked"
    assert labels(harness.editor.questions[-1]) == ("Allow", "Refuse")
