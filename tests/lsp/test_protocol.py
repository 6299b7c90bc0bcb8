"""Malformed messages, written as raw bytes because no client library would send them."""

import json
import subprocess
import sys

import pytest

from tests.support.lsp import COMMAND
from tests.support.model import Call
from tests.support.processes import FreshProcess, Process

# Notes every attempt to reach the network or to list a folder of the project.
WATCHED = """
import sys
def watch(event, arguments):
    lists = event in ("os.scandir", "os.listdir") and str(arguments[0]).startswith(sys.argv[1])
    if lists or event in ("socket.connect", "socket.getaddrinfo", "subprocess.Popen"):
        print("SEEN", event, file=sys.stderr)
sys.addaudithook(watch)
from keel.lsp.server import serve
serve()
"""


class _RawClient:
    def __init__(self, command=COMMAND, **options):
        super().__init__(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, **options)

    def write(self, *bodies):
        for body in bodies:
            self.stdin.write(b"content-length: %d\r\n\r\n%s" % (len(body), body))
        self.stdin.flush()

    def send(self, **message):
        text = json.dumps({"jsonrpc": "2.0"} | message, ensure_ascii=False)
        self.write(text.encode("utf-8", "surrogateescape"))

    def read(self):
        """Returns the next message that has an id."""
        while True:
            headers = dict(line.split(b": ") for line in iter(self.stdout.readline, b"\r\n"))
            message = json.loads(self.stdout.read(int(headers[b"Content-Length"])))
            json.dumps(message, ensure_ascii=False).encode()  # Finds lone surrogates.
            if "id" in message:
                return message

    def ask(self, method, **message):
        self.send(id=1, method=method, **message)
        return self.read()

    def initialize(self, folder):
        return self.ask("initialize", params={"capabilities": {}, "rootUri": folder.as_uri()})

    def prompt(self, **argument):
        params = {"command": "keel.prompt", "arguments": [argument | {"wait": True}]}
        return self.ask("workspace/executeCommand", params=params)


class Wire(_RawClient, Process):
    """A server process, and the means to send it anything."""


class FreshWire(_RawClient, FreshProcess):
    """A server that has yet to import anything."""


def test_every_request_gets_a_reply(project):
    with Wire() as wire:
        assert wire.ask("textDocument/hover")["error"]["code"] == -32002
        assert wire.initialize(project)["result"]["serverInfo"]["name"] == "keel"
        assert wire.initialize(project)["error"]["code"] == -32600
        assert wire.ask("keel/unknown")["error"]["code"] == -32601
        assert wire.ask("textDocument/hover", params={"position": 3})["error"]["code"] == -32602
        for body, code in [(b"{", -32700), (b"[]", -32600), (b'{"id": 1}', -32600)]:
            wire.write(body)
            assert wire.read()["error"]["code"] == code
        assert "unknown field `jsonrpc`" in wire.prompt(jsonrpc="2.0")["error"]["message"]
        assert "no session \ufffd" in wire.prompt(text="Hi", session="\udcff")["error"]["message"]
        wire.send(id=None, error={"code": -32700, "message": "An error gets no reply."})
        for notification in ("$/cancelRequest", "initialized"):
            assert wire.ask(notification, params={"id": 7})["error"]["code"] == -32601
        last = [{"id": 2, "method": "shutdown", "params": {}}, {"id": 3, "method": "keel/unknown"}]
        wire.write(*(json.dumps({"jsonrpc": "2.0"} | message).encode() for message in last))
        replies = {reply["id"]: reply for reply in (wire.read(), wire.read())}
        assert (replies[2]["result"], replies[3]["error"]["code"]) == (None, -32600)
        wire.send(method="exit")
        assert wire.wait() == 0


def test_values_from_a_later_protocol_are_no_error(project):
    announced = {
        "workspace": {"workspaceEdit": {"resourceOperations": ["create", "copy"]}},
        "textDocument": {"documentSymbol": {"symbolKind": {"valueSet": [1, 99]}}},
    }
    start = {"line": 0, "character": 0}
    where = {"start": start, "end": start}
    problem = {"range": where, "message": "Odd", "severity": 9, "tags": [9]}
    params = {
        "textDocument": {"uri": (project / "a.py").as_uri()},
        "range": where,
        "context": {"diagnostics": [problem], "only": [""], "triggerKind": 9},
    }
    with Wire() as wire:
        initialize = {"capabilities": announced, "trace": "compact", "rootUri": project.as_uri()}
        assert "result" in wire.ask("initialize", params=initialize)
        offers = wire.ask("textDocument/codeAction", params=params)["result"]
    assert {"Keel: Fix this problem", "Keel: Explain"} <= {offer["title"] for offer in offers}


@pytest.mark.parametrize("leaving", ["exit", "closed input"])
def test_initialize_reaches_no_network_and_walks_no_tree(model, project, leaving):
    with FreshWire([sys.executable, "-c", WATCHED, project], stderr=subprocess.PIPE) as wire:
        announced = wire.initialize(project)["result"]["capabilities"]
        wire.send(method="exit") if leaving == "exit" else wire.stdin.close()
        assert (wire.wait(), wire.stderr.read()) == (1, b"")
    assert announced["workspace"]["textDocumentContent"] == {"schemes": ["keel"]}
    assert announced["textDocumentSync"] == {"openClose": True, "change": 2, "save": True}


def test_odd_bytes_and_a_malformed_reply_do_not_stall_a_turn(model, project):
    (project / "a.txt").write_bytes(b"disk\n")
    model.script(Call("bash", command="touch made"), "Done.")
    with FreshWire() as wire:
        wire.initialize(project)
        uri = (project / "a.txt").as_uri()
        item = {"uri": uri, "languageId": "", "version": 0, "text": "buffer \udcff\n"}
        wire.send(method="textDocument/didOpen", params={"textDocument": item})
        line = {"start": {"line": 0, "character": 0}, "end": {"line": 1, "character": 0}}
        question = wire.prompt(text="Go.", uri=uri, range=line)
        wire.send(id=question["id"], result={"no title": 1})
        start = {"textDocument": {"uri": uri}, "range": line, "context": {"diagnostics": []}}
        refuse = None
        while not refuse:  # The question stays open, and its choices become code actions.
            offers = wire.ask("textDocument/codeAction", params=start)["result"]
            refuse = next((offer for offer in offers if "Refuse" in offer["title"]), None)
        wire.send(id=99, method="workspace/executeCommand", params=refuse)
        results = [wire.read()["result"] or {} for _ in range(2)]
        assert "done" in [result.get("outcome") for result in results]
    assert "buffer \ufffd" in model.requests[0].latest
