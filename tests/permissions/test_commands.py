import subprocess

from tests.support.editor import labels
from tests.support.harness import write_files
from tests.support.model import Call


def bash(command, **more):
    return Call("bash", command=command, **more)


async def test_each_part_is_checked_and_the_whole_is_shown(attempt, harness, configure, project):
    subprocess.run(["git", "init", "-q"], cwd=project, check=True)
    configure(permission={"bash": {"git log *": "allow", "head *": "allow"}})
    for joint in ("; {}", " && {}", "\n{}", " $({})", " `{}`", " | {}", " '; {}"):
        command = "git log" + joint.format("touch marker")
        assert await attempt(bash(command)) == "asked", command
        assert harness.editor.questions[-1].detail == command
    assert not any("*" in label for label in labels(harness.editor.questions[-1]))
    assert not (project / "marker").exists()
    assert await attempt(bash("git log | head -3")) == "ran"


async def test_an_allowed_program_cannot_be_redirected_anywhere(attempt, configure, project):
    write_files(project.parent, {"beside/a": "", "never/a": ""})
    outside = {f"{project.parent}/never/*": "deny"}
    configure(permission={"bash": {"echo *": "allow"}, "external_directory": outside})
    assert await attempt(bash("echo x > ../beside/new")) == "asked"
    assert await attempt(bash("T=../beside/new; echo x > $T")) == "asked"
    assert await attempt(bash("echo x > keel.json")) == "asked"
    assert await attempt(bash("echo x > ../never/new")) == "denied"
    assert not list(project.parent.glob("*/new"))
    assert await attempt(bash("echo x > inside")) == "ran"


async def test_only_what_is_proven_to_read_the_workspace_runs_by_default(attempt, project):
    write_files(project, {"a": "text", ".env": "hunter2"})
    assert await attempt(bash("ls && cat a | wc -l")) == "ran"
    for command in ("echo x > a", "cat .env", "cat ../a", "grep -r hunter .", "echo $HOME"):
        assert await attempt(bash(command)) == "asked", command
    assert await attempt(bash("ls", workdir="..")) == "asked"


async def test_a_deny_holds_for_every_spelling_and_path(attempt, configure, project):
    write_files(project, {"private/a": "hunter2"})
    configure(permission={"bash": {"*": "allow", "rm *": "deny"}, "read": {"private/*": "deny"}})
    for command in ("/bin/rm a", "true; env A=1 rm a", "sh -c 'rm a'", "cat private/a"):
        assert await attempt(bash(command)) == "denied", command


async def test_a_command_that_may_print_a_denied_file_asks(attempt, configure, project):
    write_files(project, {"private/a": "hunter2", "src/a": "text"})
    configure(permission={"read": {"private/*": "deny"}})
    assert await attempt(bash("grep -r hunter .")) != "ran"
    assert await attempt(bash("cat src/a")) == "ran"
    assert await attempt(bash("ls")) == "ran"


async def test_nothing_unlocks_plan_mode(attempt, harness, configure, project):
    write_files(project, {"a": "old"})
    configure(permission="allow", agent={"plan": {"permission": {"edit": "allow"}}})
    assert await attempt(bash("cat a"), agent="plan") == "ran"
    await harness.session.set_auto_approve(True)
    for call in (
        bash("cat > a <<EOF\nnew\nEOF"),
        bash("sed -i s/old/new/ a"),
        Call("write", filePath="b", content="new"),
    ):
        assert await attempt(call) == "denied", call
    assert {path.name: path.read_text() for path in project.iterdir()} == {"a": "old"}


async def test_auto_approve_keeps_the_other_guards(attempt, harness, configure, project):
    write_files(project, {".env": "hunter2"})
    configure(permission={"bash": {"rm *": "deny"}})
    assert await attempt(bash("touch a")) == "asked"
    await harness.session.set_auto_approve(True)
    assert await harness.session.auto_approves()
    expected = {
        "touch a": "ran",
        "echo $HOME": "ran",
        "rm a": "denied",
        "cat .env": "asked",
        "touch ../a": "asked",
    }
    assert {command: await attempt(bash(command)) for command in expected} == expected
    await harness.session.set_auto_approve(False)
    assert await attempt(bash("touch a")) == "asked"


async def test_under_another_shell_even_an_allowed_command_asks(attempt, configure):
    configure(shell="fish", permission={"bash": {"ls *": "allow"}})
    assert await attempt(Call("bash", command="ls")) == "asked"
