"""The editor dies, stops answering or sends invalid messages, or Keel itself is killed."""

import json
import os
import select
import signal
import subprocess
import sys
from contextlib import ExitStack

import pytest

from keel.lsp.stdio import MAX_MESSAGE_BYTES
from tests.lsp.test_protocol import Wire
from tests.support.model import Call
from tests.survival.sizes import size

# The real server under a cap on memory, with shorter timeouts than its defaults.
SERVER_WITH_SHORT_TIMEOUTS = """
import resource, sys
from keel.lsp import protocol, server, stdio
from keel.workspace import files
if sys.platform == "linux":
    resource.setrlimit(resource.RLIMIT_DATA, (900 * 2**20,) * 2)
protocol.REPLY_TIMEOUT_SECONDS, files.CONFIRM_SECONDS, stdio.MAX_UNREAD_BYTES = 0.3, 0.2, 2**20
stdio._FLUSH_SECONDS = 0.3
server.serve()
"""
SEARCHING = """
import asyncio, pathlib
from keel.tools.searching.ripgrep import find_lines
async def main():
    asyncio.get_running_loop().call_soon(lambda: print("searching", flush=True))
    await find_lines(["--heading", "-e", "x"], pathlib.Path(), "pipe", print)
asyncio.run(main())
"""
# It holds the pipe `lifeline` open for as long as it lives, and only KILL ends it.
STUBBORN = "trap '' TERM; exec 9>lifeline; printf x >&9; sleep 100 & wait"
PLACE = {"line": 0, "character": 0}


@pytest.fixture
def serve(model, project):
    with ExitStack() as stack:

        def serve(**params):
            wire = stack.enter_context(
                Wire([sys.executable, "-c", SERVER_WITH_SHORT_TIMEOUTS], stderr=errors)
            )
            stack.callback(wire.kill)
            params = {"capabilities": {}, "rootUri": project.as_uri()} | params
            assert "result" in wire.ask("initialize", params=params)
            return wire

        errors = stack.enter_context((project.parent / "errors").open("wb"))
        serve.errors = (project.parent / "errors").read_text
        yield serve


@pytest.fixture
def lifeline(project):
    """A pipe that reaches its end once every process that had it open is gone."""
    os.mkfifo(project / "lifeline")
    with os.fdopen(os.open(project / "lifeline", os.O_RDONLY | os.O_NONBLOCK), "rb", 0) as pipe:

        def read():
            assert select.select([pipe], [], [], 60)[0]
            return pipe.read(1)

        yield read


def begin(wire, command="keel.prompt", **argument):
    params = {"command": command, "arguments": [argument]}
    wire.send(id="mine", method="workspace/executeCommand", params=params)


def ignore_all_until_the_answer(wire):
    ignored = []
    while "method" in (message := wire.read()):
        ignored.append(message["method"])
        if message["method"] == "window/showMessageRequest":  # This one has no timeout.
            wire.send(id=message["id"], result=message["params"]["actions"][0])
    return message, ignored


@pytest.mark.parametrize("death", ["closed input", "editor gone", "killed"])
def test_no_command_job_or_server_outlives_the_editor_or_keel(
    serve, model, configure, lifeline, death
):
    mcp = {"deaf": {"command": ["sh", "-c", STUBBORN]}}
    configure(mcp=mcp)
    calls = [Call("bash", command=STUBBORN, background=True), Call("bash", command=STUBBORN)]
    model.script(calls)
    with subprocess.Popen(["cat"], stdin=subprocess.PIPE) as editor:
        wire = serve(processId=editor.pid)
        begin(wire, text="Go.")
        for _ in calls:
            while (asked := wire.read()).get("method") != "window/showMessageRequest":
                pass
            wire.send(id=asked["id"], result={"title": "Allow"})
        assert [lifeline() for _ in range(3)] == [b"x"] * 3
        if death != "editor gone":
            wire.kill() if death == "killed" else wire.stdin.close()
            wire.wait()
    assert wire.wait() == (-signal.SIGKILL if death == "killed" else 1)
    assert lifeline() == b""


def test_a_search_does_not_outlive_keel(project):
    os.mkfifo(project / "pipe")
    command = [sys.executable, "-c", SEARCHING]
    with (
        subprocess.Popen(command, cwd=project, stdout=subprocess.PIPE) as keel,
        (project / "pipe").open("wb", 0) as pipe,
    ):
        assert keel.stdout.readline() == b"searching\n"
        keel.kill()
        with pytest.raises(BrokenPipeError):
            while True:
                pipe.write(b"-\n" * 2**15)


def test_an_editor_that_never_answers_holds_nothing_up(serve, model, project):
    (project / "a.txt").write_text("one\n")
    capabilities = {
        "window": {"workDoneProgress": True},
        "experimental": {"keel": {"save": True}},
    }
    wire = serve(capabilities=capabilities, processId=2**31 - 1)  # As from a container.
    edit = Call("edit", filePath="a.txt", oldString="one", newString="two")

    def type_the_edit(seen):
        item = {
            "uri": (project / "a.txt").as_uri(),
            "languageId": "",
            "version": 1,
            "text": "two\n",
        }
        wire.send(method="textDocument/didOpen", params={"textDocument": item})
        return Call("read", filePath="a.txt")

    model.script(Call("read", filePath="a.txt"), edit, type_the_edit)
    model.script(Call("bash", command="touch ran"), "Done.")
    begin(wire, text="Go.", wait=True)
    answer, ignored = ignore_all_until_the_answer(wire)
    assert answer["result"]["outcome"] == "done"
    assert "a.txt" in model.requests[-1].results[0] and not (project / "ran").exists()
    begin(wire, "keel.showContext")
    answer, more = ignore_all_until_the_answer(wire)
    assert answer["result"]["uri"]
    assert {*ignored, *more} >= {
        "window/workDoneProgress/create",
        "workspace/applyEdit",
        "keel/save",
        "window/showDocument",
    }
    assert "Traceback" not in serve.errors()


@pytest.mark.parametrize("then", ["closed input", "more to say"])
def test_an_editor_that_stops_reading_does_not_block_the_server(serve, then):
    wire = serve()
    wire.send(id=2, method="x" * (2**19 if then == "closed input" else 2**21))
    wire.stdin.close() if then == "closed input" else wire.send(id=3, method="y")
    assert wire.wait() == 1
    assert ("no longer reads" in serve.errors()) == (then == "more to say")


@pytest.mark.parametrize(
    "header",
    [*(b"Content-Length: %s\r\n\r\n" % n for n in (b"-1", b"x", b"9" * 30)), b"a" * 2**16],
    ids=["negative", "no number", "huge", "endless"],
)
def test_a_broken_header_ends_the_server_with_the_reason(serve, header):
    wire = serve()
    wire.stdin.write(header)
    wire.stdin.flush()
    assert wire.wait() == 1
    assert "cannot read its input" in serve.errors() and "Traceback" not in serve.errors()


def test_a_message_past_the_limit_is_skipped(serve):
    wire, megabytes = serve(), size(MAX_MESSAGE_BYTES // 2**20 + 1, 1024)
    wire.stdin.write(b"Content-Length: %d\r\n\r\n" % (megabytes * 2**20))
    for _ in range(megabytes):
        wire.stdin.write(b" " * 2**20)
    assert "128 MB" in wire.ask("shutdown")["error"]["message"]
    assert wire.read()["result"] is None


def variants(value):
    """Yield copies with each member in turn replaced by an invalid value."""
    yield from (None, -1, 2**31 - 1, 2**70, 1.5, "\0", [], [None], {})
    if isinstance(value, dict):
        yield from (value | {key: odd} for key in value for odd in variants(value[key]))
    elif isinstance(value, list):
        yield from ([odd] for odd in variants(value[0]))


def test_wrong_types_and_positions_are_answered_without_an_internal_error(serve, project):
    wire, named = serve(), {"uri": (project / "a.py").as_uri()}
    span = {"start": PLACE, "end": PLACE}
    opened = {"textDocument": named | {"languageId": "", "version": 1, "text": "# keel: é\n"}}
    change = {"range": span, "text": "x"}
    changed = {"textDocument": named | {"version": 2}, "contentChanges": [change]}
    for method, params in {"didOpen": opened, "didChange": changed}.items():
        for odd in (*variants(params), params):
            wire.send(method=f"textDocument/{method}", params=odd)
    requests = {
        "hover": {"position": PLACE},
        "codeAction": {"range": span, "context": {"diagnostics": [{"range": span, "message": ""}]}},
        "codeLens": {},
        "documentLink": {},
    }
    for method, params in requests.items():
        for odd in variants({"textDocument": named} | params):
            answer = wire.ask(f"textDocument/{method}", params=odd)
            assert "result" in answer or answer["error"]["code"] == -32602, json.dumps(odd)
    for body in (b"", b"[" * 100_000, b"9" * 100_000):
        wire.write(body)
        assert wire.read()["error"]["code"] == -32700


def test_whatever_is_opened_in_the_editor_hover_still_answers(serve, project):
    os.mkfifo(project / "pipe")
    (project / "device").symlink_to("/dev/zero")
    (project / "loop").symlink_to("loop")
    with (project / "huge").open("wb") as file:
        file.truncate(2**30)
    line = "x" * size(5, 50) * 2**20
    (project / "line").write_text(line)
    wire = serve()
    for name in ("pipe", "device", "loop", "loop/a", "huge", "line"):
        named = {"uri": (project / name).as_uri()}
        item = named | {"languageId": "", "version": 1, "text": line if name == "line" else "x"}
        wire.send(method="textDocument/didOpen", params={"textDocument": item})
        span = {"start": PLACE, "end": PLACE}
        params = {"textDocument": named, "position": PLACE, "range": span}
        for method in ("hover", "codeLens", "codeAction"):
            answer = wire.ask(
                f"textDocument/{method}", params=params | {"context": {"diagnostics": []}}
            )
            assert "result" in answer, (name, answer)
    assert serve.errors() == ""
