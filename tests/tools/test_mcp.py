import asyncio
import json
import os
import socket
import subprocess
import sys
from pathlib import Path

import pytest

from keel.conversation.entries import ToolResult
from keel.conversation.text import estimate_tokens
from tests.support.editor import Answer
from tests.support.harness import until, write_files
from tests.support.lsp import LspEditor, capabilities
from tests.support.model import Call

COMMAND = [sys.executable, str(Path(__file__).parents[1] / "support" / "mcp_server.py")]


def call(tool, /, **arguments):
    return Call("mcp_call", server="box", tool=tool, arguments=arguments)


async def wait_for_servers(harness):
    await harness.context_report()
    connections = harness.runtime.project(None).mcp.connections
    await until(lambda: not any(server.is_starting for server in connections.values()))


@pytest.fixture
def unreachable_proxy(monkeypatch):
    """Set the environment's proxy to a port that is reserved here and refuses connections."""
    with socket.socket() as reserved:
        reserved.bind(("127.0.0.1", 0))
        monkeypatch.setenv("http_proxy", f"http://127.0.0.1:{reserved.getsockname()[1]}")
        for name in ("no_proxy", "NO_PROXY"):
            monkeypatch.delenv(name, raising=False)
        yield


def test_the_mcp_sdk_loads_no_provider_sdk():
    script = "import sys, keel.tools.mcp.sdk; print({'anthropic', 'openai'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", script], text=True) == "set()\n"


def has_ended(project):
    try:
        os.kill(int((project / "pid").read_text()), 0)
    except ProcessLookupError:
        return True
    return False


async def test_a_stdio_server_is_searched_called_and_restarted(harness, model, configure, project):
    configure(mcp={"box": {"command": COMMAND}}, permission={"box_header": "deny"})
    await wait_for_servers(harness)
    steps = [Call("mcp_find", query="sums header"), call("add", a=2, b=3), call("header", name="x")]
    steps += [call("variable", name="ANTHROPIC_API_KEY"), call("add", a="x"), call("picture")]
    model.script(*steps, call("die"), call("add", a=1, b=1), "Ok.")
    await harness.run_turn()
    found, total, denied, key, bad, picture, died, again = await harness.entries(ToolResult)
    assert '"required":["a","b"]' in found.text
    assert "header" not in found.text
    assert (total.text, key.text, again.text) == ("5", "unset", "2")
    assert "box_header" in denied.text
    assert "validation error" in bad.text
    assert [media.mime for media in picture.media] == ["image/png"]
    assert "was lost" in died.text
    question = harness.editor.questions[0]
    assert ("box_add" in question.title, json.loads(question.detail)) == (True, {"a": 2, "b": 3})
    await harness.restart()
    assert has_ended(project)


async def test_a_local_http_server_bypasses_the_proxy_gets_its_headers_and_times_out(
    harness, model, configure, project, unreachable_proxy
):
    with socket.create_server(("127.0.0.1", 0)) as listener:
        url, number = f"http://127.0.0.1:{listener.getsockname()[1]}/mcp", listener.fileno()
        process = subprocess.Popen([*COMMAND, str(number)], pass_fds=[number], cwd=project)
    try:
        configure(mcp={"box": {"url": url, "headers": {"x-team": "blue"}, "timeout": 2000}})
        await wait_for_servers(harness)
        model.script(call("header", name="x-team"), call("hang"), "Ok.")
        await harness.run_turn()
        header, hung = await harness.entries(ToolResult)
        assert header.text == "blue"
        assert "No answer in 2 seconds" in hung.text
    finally:
        process.kill()
        process.wait()


async def test_200_late_tools_come_as_one_small_update(harness, model, configure, project):
    configure(mcp={"box": {"command": COMMAND, "environment": {"GATE": "go", "MORE": "200"}}})
    model.script("One.", "Two.", "Three.")
    await harness.run_turn()
    (project / "go").touch()
    await wait_for_servers(harness)
    await harness.run_turn()
    (project / "go").unlink()
    await harness.restart()
    await harness.run_turn()
    first, second, restarted = model.requests
    assert first.system == second.system
    assert "box (207 tools)" in second.latest
    assert estimate_tokens(second.latest) < 300
    assert "MCP" not in restarted.latest


async def test_cancel_reaches_the_server(harness, model, configure, project):
    configure(mcp={"box": {"command": COMMAND}})
    await wait_for_servers(harness)
    model.script(call("hang"))
    await harness.send("Go.")
    await until((project / "hanging").exists)
    await harness.cancel()
    await until((project / "cancelled").exists)
    assert not has_ended(project)


async def test_closing_ends_a_server_that_never_answered(harness, configure, project):
    configure(mcp={"box": {"command": COMMAND, "environment": {"GATE": "never"}}})
    await harness.context_report()
    await until(lambda: (project / "pid").exists() and (project / "pid").read_text())
    await harness.restart()
    assert has_ended(project)


async def test_a_dead_server_is_reported_with_its_stderr(harness, model, configure):
    configure(mcp={"box": {"command": [sys.executable, "-c", "exit('No database.')"]}})
    await wait_for_servers(harness)
    model.script(call("add"), "Ok.")
    await harness.run_turn()
    assert "box has failed" in model.requests[1].results[0]
    assert "No database." in " ".join(harness.notices)


async def test_a_read_only_agent_is_refused(harness, model, configure):
    configure(mcp={"box": {"command": ["keel-test-no-such-program"]}})
    model.script(call("add"), "Ok.")
    await harness.run_turn(agent="plan")
    assert "only reads" in model.requests[1].results[0]


async def test_a_project_file_waits_for_trust(harness, model, project, monkeypatch):
    monkeypatch.setenv("TEAM", "blue")
    env = {"TOKEN": "hunter2", "WHO": "${TEAM} ${NOT_SET:-sky}"}
    entry = {"command": COMMAND[0], "args": COMMAND[1:], "env": env}
    write_files(project, {".mcp.json": json.dumps({"mcpServers": {"box": entry}})})
    harness.editor.refuse()
    model.script("Ok.", call("variable", name="WHO"), "Ok.")
    await harness.run_turn()
    [question] = harness.editor.questions
    assert COMMAND[1] in question.detail
    assert "hunter2" not in question.detail
    assert not harness.runtime.project(None).mcp.any_configured

    harness.editor.answer = lambda question: Answer(
        "Trust" if question.kind == "trust" else "Allow"
    )
    model.allow_new_prefix()  # The first server brings the two tools.
    await harness.keel.project().ask_for_trust()
    await wait_for_servers(harness)
    await harness.run_turn()
    assert model.requests[2].results == ["blue sky"]

    env["TOKEN"] = "another"
    write_files(project, {".mcp.json": json.dumps({"mcpServers": {"box": entry}})})
    await harness.context_report()
    await until(lambda: has_ended(project))


@pytest.mark.parametrize(
    ("text", "message"),
    [("{", "Not used"), ('{"mcpServers": {"box": {"url": "${NOT_SET}"}}}', "NOT_SET is not set")],
)
async def test_a_bad_project_file_is_reported(harness, model, project, text, message):
    write_files(project, {".mcp.json": text})
    model.script("Ok.")
    await harness.run_turn()
    assert message in " ".join(harness.notices)


async def test_a_call_through_the_language_server(model, configure, project):
    configure(mcp={"box": {"command": COMMAND}})
    model.script(call("add", a=2, b=3), "Ok.")
    editor = LspEditor()
    editor.answers.append("Allow")
    await editor.start([project], capabilities())
    try:
        await editor.prompt()
    finally:
        await editor.shutdown_session()
        await editor.stop()
    assert model.requests[1].results == ["5"]
    assert "box_add" in editor.questions[0].message
    assert has_ended(project)


async def test_a_call_from_the_command_line(model, configure, project):
    configure(mcp={"box": {"command": COMMAND}}, permission={"box_*": "allow"})
    model.script(call("add", a=2, b=3), "Ok.")
    process = await asyncio.create_subprocess_exec(
        sys.executable, "-m", "keel", "run", "Add.", cwd=project, stdin=subprocess.DEVNULL
    )
    assert await process.wait() == 0
    assert model.requests[1].results == ["5"]
    assert has_ended(project)
