"""An editor that costs as little as a real one's client does: it only parses JSON."""

import json
import subprocess
import sys
import time
from collections.abc import Callable, Sequence
from concurrent.futures import Future
from itertools import count
from pathlib import Path
from threading import Lock, Thread
from typing import Any, Self

KEEL = (sys.executable, "-m", "keel")
_CAPABILITIES = {
    "workspace": {
        "workspaceEdit": {"documentChanges": True},
        "textDocumentContent": {},
        "codeLens": {"refreshSupport": True},
    },
    "window": {"workDoneProgress": True},
    "experimental": {"keel": {"chat": True, "input": True, "questions": True}},
}


class Client:
    def __init__(self, folder: Path, command: Sequence[str] = (*KEEL, "lsp")) -> None:
        began = time.monotonic()
        self.process = subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE)
        self.on_chat: Callable[[Any], None] = lambda _: None
        self._waiting: dict[int, Future[Any]] = {}
        self._ids, self._writing = count(1), Lock()
        self._versions: dict[str, int] = {}
        Thread(target=self._read, daemon=True).start()
        self.ask("initialize", capabilities=_CAPABILITIES, rootUri=folder.as_uri())
        self.start_seconds = time.monotonic() - began
        self.tell("initialized")

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.ask("shutdown")
        self.tell("exit")
        self.process.wait()

    def ask(self, method: str, **params: Any) -> Any:
        answer = self._waiting[id := next(self._ids)] = Future()
        self._send(id=id, method=method, **({"params": params} if params else {}))
        return answer.result(timeout=300)

    def tell(self, method: str, **params: Any) -> None:
        self._send(method=method, **({} if method == "exit" else {"params": params}))

    def run(self, command: str, **argument: Any) -> Any:
        return self.ask("workspace/executeCommand", command=command, arguments=[argument])

    def prompt(self, **more: Any) -> Any:
        answer = self.run("keel.prompt", **{"text": "Go on.", "wait": True} | more)
        assert answer.get("outcome", "done") == "done", answer
        return answer

    def open(self, file: Path) -> str:
        item = {"uri": (uri := file.as_uri()), "languageId": "python", "text": file.read_text()}
        self._versions[uri] = 1
        self.tell("textDocument/didOpen", textDocument=item | {"version": 1})
        return uri

    def change(self, uri: str, edits: list[Any]) -> None:
        self._versions[uri] += 1
        self.tell(
            "textDocument/didChange",
            textDocument={"uri": uri, "version": self._versions[uri]},
            contentChanges=[{"range": e["range"], "text": e["newText"]} for e in reversed(edits)],
        )

    def settle(self) -> None:
        """Waits until the server has warmed up, as it has by the time that a person types."""
        used = -1.0
        while used != (used := self.cpu_seconds):
            time.sleep(0.3)

    @property
    def cpu_seconds(self) -> float:
        fields = Path(f"/proc/{self.process.pid}/stat").read_text().rpartition(")")[2].split()
        return (int(fields[11]) + int(fields[12])) / 100

    @property
    def megabytes(self) -> float:
        return int(Path(f"/proc/{self.process.pid}/statm").read_text().split()[1]) * 4096 / 1e6

    def _send(self, **message: Any) -> None:
        assert self.process.stdin
        body = json.dumps({"jsonrpc": "2.0"} | message).encode()
        with self._writing:
            self.process.stdin.write(b"Content-Length: %d\r\n\r\n%s" % (len(body), body))
            self.process.stdin.flush()

    def _read(self) -> None:
        stream = self.process.stdout
        assert stream
        for header in stream:
            if header.lower().startswith(b"content-length"):
                length = int(header.partition(b":")[2])
            elif header == b"\r\n":
                self._take(json.loads(stream.read(length)))

    def _take(self, message: dict[str, Any]) -> None:
        match message:
            case {"method": "keel/chat", "params": params}:
                self.on_chat(params)
            case {"method": "workspace/applyEdit", "params": {"edit": {"documentChanges": [one]}}}:
                self._send(id=message["id"], result={"applied": True})
                self.change(one["textDocument"]["uri"], one["edits"])
            case {"method": _, "id": id}:
                self._send(id=id, result=None)
            case {"id": id, "error": error}:
                self._waiting.pop(id).set_exception(RuntimeError(error))
            case {"id": id}:
                self._waiting.pop(id).set_result(message.get("result"))
