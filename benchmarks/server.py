"""The language server, as an editor with a chat meets it."""

import random
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from statistics import median

from benchmarks.client import Client
from benchmarks.model import Ticking
from benchmarks.site import Site, add_session, source
from benchmarks.timing import Rows, beside, median_of, ms, seconds, spread
from tests.support.model import Call

_EMPTY_SERVER = "from pygls.lsp.server import LanguageServer; LanguageServer('e', '1').start_io()"


def start(site: Site) -> Rows:
    def taken(*command: str) -> float:
        with Client(site.folder, *([command] if command else [])) as client:
            return client.start_seconds

    def to_hover() -> float:
        began, top = time.monotonic(), {"line": 0, "character": 0}
        with Client(site.folder) as client:
            client.ask(
                "textDocument/hover", textDocument={"uri": client.open(site.files[0])}, position=top
            )
            return time.monotonic() - began

    pairs = [(taken(), taken(sys.executable, "-c", _EMPTY_SERVER)) for _ in range(9)]
    own, empty = map(median, zip(*pairs, strict=True))
    yield "Spawn to the `initialize` reply", beside(own, empty, "an empty pygls server")
    yield "Spawn to the first hover's reply", ms(median(to_hover() for _ in range(5)))


def prompts(site: Site) -> Rows:
    def to_wire(client: Client, **more: str) -> float:
        count, began = len(site.model.arrived), time.monotonic()
        client.prompt(**more)
        return site.model.arrived[count] - began

    messages = int(5000 * site.scale)
    long = add_session(site.folder, messages)
    with Client(site.folder) as client:
        client.prompt(session=long)  # It has an epoch from here on, as a real one does.
    with _working(site) as client:
        uri = site.files[0].as_uri()
        yield "Prompt to request: a window's first", ms(to_wire(client, uri=uri))
        yield (
            "Prompt to request: later ones",
            ms(median(to_wire(client, uri=uri) for _ in range(30))),
        )
        yield (
            f"Prompt to request: resuming {messages:,} messages",
            ms(to_wire(client, session=long)),
        )


def requests(site: Site) -> Rows:
    """Measure in a file of 800 lines that has pending hunks."""
    with _working(site) as client:
        file = site.files[0]
        for number in range(10, 200, 40):
            old = f"_{number}("
            site.model.script.append(Call("edit", filePath=str(file), oldString=old, newString="("))
        client.prompt()
        named, top = {"textDocument": {"uri": file.as_uri()}}, {"line": 0, "character": 0}
        selected = {"start": top, "end": {"line": 50, "character": 0}}
        asks = {
            "Hover": partial(client.ask, "textDocument/hover", position=top, **named),
            "Code actions": partial(
                client.ask,
                "textDocument/codeAction",
                range=selected,
                context={"diagnostics": []},
                **named,
            ),
            "Code lenses": partial(client.ask, "textDocument/codeLens", **named),
        }
        for name, ask in asks.items():
            assert ask()
            yield name, spread(seconds(ask) for _ in range(500))
        site.model.script.append(Ticking(10**6))
        client.prompt(wait=False)
        for name, ask in asks.items():
            yield f"{name}, while a turn streams", spread(seconds(ask) for _ in range(500))
        client.run("keel.cancel")


def streaming(site: Site) -> Rows:
    delays: list[float] = []

    def note(update: dict[str, list[dict[str, str]]]) -> None:
        words = "".join(change.get("append", "") for change in update["changes"]).split()
        delays.extend(time.monotonic() - float(word) for word in words)

    def cancelled() -> float:
        site.model.script.append(Ticking(10**6))
        client.prompt(wait=False)
        time.sleep(0.2)
        return seconds(lambda: client.run("keel.cancel"))

    with _working(site) as client:
        client.prompt(session=add_session(site.folder, int(2000 * site.scale)))
        client.on_chat = note
        site.model.script.append(Ticking(600))
        client.prompt()
        yield "Model text to the editor, in a long session", spread(delays)
        yield "Cancel to quiet", ms(median(cancelled() for _ in range(9)))


def commands(site: Site) -> Rows:
    with _working(site) as client:

        def first_and_later(command: str, **argument: object) -> str:
            run = partial(client.run, command, **argument)
            return f"{ms(seconds(run))} at first, then {ms(median_of(5, run))}"

        def page(name: str) -> float:
            uri = f"keel:///{session}/{name}"
            return seconds(lambda: client.ask("workspace/textDocumentContent", uri=uri))

        yield "Complete `@`", first_and_later("keel.complete", text="@cart12")
        yield "List sessions", first_and_later("keel.sessions")
        yield "Search sessions", first_and_later("keel.searchSessions", text="stock price")
        yield "Recall prompts", first_and_later("keel.history")
        session = add_session(site.folder, messages := int(5000 * site.scale))
        opening = seconds(lambda: client.run("keel.openSession", session=session))
        yield f"Open a session of {messages:,} messages", ms(opening)
        client.prompt()
        yield (
            "Its transcript; its context",
            f"{ms(page('transcript.md'))}; {ms(page('context.md'))}",
        )
        yield "Undo in it", ms(seconds(lambda: client.run("keel.undo")))


def large_edit(site: Site) -> Rows:
    lines, model = int(50_000 * site.scale), site.model
    (file := site.folder / "large.py").write_text(source(random.Random(1), lines // 4))
    with _working(site) as client:
        client.open(file)
        for number in range(1, lines // 4, lines // 80):
            model.script.append(
                Call("edit", filePath="large.py", oldString=f"_{number}(", newString="(")
            )
        first = len(model.arrived)
        client.prompt()
    file.unlink()
    yield f"A step that edits an open file of {lines:,} lines", ms(median(model.gaps(first)))


def idle(site: Site) -> Rows:
    def work(edits: int, turns: int) -> float:
        top = {"line": 0, "character": 0}
        for number in range(edits):
            there = {"start": top, "end": top | {"character": number // 50 % 2}}
            edit = {"range": there, "newText": "" if there["end"] != top else "x"}
            client.change(site.files[number % 50].as_uri(), [edit])
        for number in range(turns):
            site.model.script.append(Call("read", filePath=str(site.files[50 + number])))
            client.prompt()
        return client.megabytes

    with _working(site) as client:
        before = work(100, 5)
        edits, turns = int(10_000 * site.scale), int(200 * site.scale)
        after = work(edits, turns)
        yield (
            f"Memory before and after {edits:,} edits and {turns:,} turns",
            f"{before:.0f} MB; {after:.0f} MB",
        )
        client.settle()
        used = client.cpu_seconds
        time.sleep(5)
        yield "CPU in five idle seconds", ms(client.cpu_seconds - used)


@contextmanager
def _working(site: Site) -> Iterator[Client]:
    with Client(site.folder) as client:
        for file in site.files[:50]:
            client.open(file)
        client.settle()
        yield client
