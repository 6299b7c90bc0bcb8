import asyncio
import os
import sys
import tracemalloc

import pytest

from keel.config.settings import ProviderOptions, ProviderSettings, Settings
from keel.conversation.errors import RefusedError, ToolError
from keel.tools.bash import BASH
from keel.tools.terminal_output import TerminalOutputFilter
from tests.support.editor import Answer
from tests.support.harness import write_files
from tests.support.tools import call, tool_context


@pytest.fixture
def context(project):
    return tool_context(project)


async def run(context, command, **arguments):
    return (await call(BASH, context, command=command, **arguments)).text


async def environment(context):
    return dict(line.partition("=")[::2] for line in (await run(context, "env")).split("\n"))


@pytest.mark.parametrize(
    ("command", "expected"),
    [
        ("echo a; echo b >&2; echo c", "a\nb\nc\n"),
        ("true", "[No output]"),
        ("cat", "[No output]"),
        ("printf a; exit 3", "a\n[Exit code 3]"),
        ("echo a; kill -KILL $$", "a\n[Ended by signal SIGKILL]"),
        (r"printf 'a\377\0b\360\237'", "a\ufffd␀b\ufffd"),
        (r"printf '\033[31mred\033[0m\n1%%\r99%%\r\n'", "red\n99%\n"),
        ("[[ a == a ]] && echo bash", "bash\n"),
    ],
)
async def test_output_and_ending_are_reported(context, command, expected):
    assert await run(context, command) == expected


def test_escapes_and_characters_may_be_split_anywhere():
    data = "\x1b[1;31m😀\x1b(B\x1b]8;;link\x1b\\a\x1b]0;title\a\r\n1%\r\x1b[K2%\r".encode()
    for cut in range(len(data)):
        terminal = TerminalOutputFilter()
        assert (
            terminal.feed(data[:cut]) + terminal.feed(data[cut:]) + terminal.finish() == "😀a\n2%"
        )


def test_an_endless_progress_bar_leaves_only_its_last_state():
    terminal = TerminalOutputFilter()
    shown = "".join(terminal.feed(b"\rworking" * 1000) for _ in range(100))
    assert shown + terminal.feed(b"\rdone") + terminal.finish() == "done"


async def test_workdir_and_shell_can_be_chosen(context, project):
    (project / "sub").mkdir()
    assert await run(context, "pwd", workdir="sub") == f"{project}/sub\n"
    with pytest.raises(ToolError, match="absent is not a folder"):
        await run(context, "pwd", workdir="absent")
    assert (await run(tool_context(project, settings=Settings(shell="sh")), "echo $0")).endswith(
        "/sh\n"
    )
    with pytest.raises(ToolError, match="`shell` setting"):
        await run(tool_context(project, settings=Settings(shell="no-such-shell")), "pwd")


async def test_a_refused_command_does_not_run(context, project):
    context.files.editor.refuse()
    with pytest.raises(RefusedError):
        await run(context, "touch ran")
    assert not (project / "ran").exists()


async def test_the_model_is_told_when_a_command_saw_old_text(context, project):
    write_files(project, {"f": "old\n"})
    editor = context.files.editor
    editor.open(project / "f")
    await context.files.change(context.files.load(project / "f"), "new\n")
    editor.answer = lambda question: Answer(
        "Run without saving" if question.kind == "save" else "Allow"
    )
    assert (await run(context, "cat f")).startswith("old\n[Your edits to f are not saved")


@pytest.mark.parametrize("shape", ["yes 0123456789abcdef", r"tr '\0' x </dev/zero"])
async def test_huge_output_goes_to_a_file_with_flat_memory(context, shape):
    tracemalloc.start()
    output = await call(BASH, context, command=f"echo first; {shape} | head -c 100000000; exit 1")
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert output.text.startswith("first\n") and output.text.endswith("\n[Exit code 1]")
    assert len(output.text) <= context.limits.bytes and peak < 3 * 2**20
    whole = context.outputs.folder / output.output
    assert whole.stat().st_size == len("first\n") + 100_000_000 + len("\n[Exit code 1]")
    whole.unlink()


@pytest.fixture
def lifeline(project):
    """Make a pipe for a command to open. It reaches EOF once every process holding it is gone."""
    os.mkfifo(project / "lifeline")
    return project / "lifeline"


async def test_a_background_job_does_not_hold_up_the_result(context, lifeline):
    gone = asyncio.create_task(asyncio.to_thread(lifeline.read_bytes))
    text = await run(context, "exec 3>lifeline; sleep 600 & echo started")
    assert text == "started\n[Its background jobs were ended]"
    assert await gone == b""


async def test_a_timeout_gives_the_output_so_far(context):
    text = await run(
        context, "trap 'echo tidied; exit' TERM; echo a; sleep 600 & wait", timeout=1000
    )
    assert text == "a\ntidied\n[Timed out after 1000 ms and was ended]"


async def test_a_cancel_ends_the_whole_group_even_if_it_ignores_term(context, lifeline):
    command = "trap '' TERM; seq 50000; exec 3>lifeline; sleep 600 & echo >&3; sleep 600"
    running = asyncio.create_task(run(context, command))
    with await asyncio.to_thread(lifeline.open) as pipe:
        await asyncio.to_thread(pipe.readline)
        running.cancel()
        with pytest.raises(asyncio.CancelledError):
            await running
        assert await asyncio.to_thread(pipe.read) == ""
    assert len(list(context.outputs.folder.iterdir())) == 1  # The output so far is kept.


async def test_a_command_sees_nothing_of_its_supervisor(context, monkeypatch):
    monkeypatch.setenv("BASH_FUNC_greet%%", "() { echo hello; }")
    monkeypatch.setenv("odd.name", "a b")
    assert await run(context, "greet; printenv odd.name; wait; jobs; cat") == "hello\na b\n"


async def test_commands_get_the_users_environment_without_keys(project, monkeypatch):
    for name in ("ANTHROPIC_API_KEY", "OPENAI_API_KEY", "FORCE_COLOR", "MINE", "PAGER"):
        monkeypatch.setenv(name, "set")
    monkeypatch.setenv("ANY_NAME", "key-from-settings")
    provider = ProviderSettings(options=ProviderOptions(api_key="key-from-settings"))
    seen = await environment(tool_context(project, settings=Settings(provider={"own": provider})))
    assert not {"ANTHROPIC_API_KEY", "OPENAI_API_KEY", "ANY_NAME", "FORCE_COLOR"} & seen.keys()
    assert (seen["MINE"], seen["PAGER"], seen["GIT_TERMINAL_PROMPT"]) == ("set", "cat", "0")


@pytest.mark.parametrize(
    ("keels", "active", "stays"),
    [
        ("tools/keel-lsp", "tools/keel-lsp", False),
        ("tools/keel-lsp", "elsewhere/env", True),
        ("project/.venv", "project/.venv", True),
        ("poetry/project-a1b2-py3.12", "poetry/project-a1b2-py3.12", True),
    ],
)
async def test_only_keels_own_virtualenv_is_taken_away(context, monkeypatch, keels, active, stays):
    top, path = context.home.parent, os.defpath
    monkeypatch.setattr(sys, "prefix", str(top / keels))
    monkeypatch.setenv("VIRTUAL_ENV", str(top / active))
    monkeypatch.setenv("PATH", f"{top / active}/bin:{path}")
    seen = await environment(context)
    assert ("VIRTUAL_ENV" in seen) == stays
    assert seen["PATH"] == (os.environ["PATH"] if stays else path)
