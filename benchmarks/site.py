"""What the benchmarks work on: a large repository, and a store with many sessions."""

import json
import random
from dataclasses import dataclass
from pathlib import Path

from benchmarks.model import NAME, Model
from keel.conversation.entries import Entry, Prompt, Reply, ToolResult, ToolStart
from keel.conversation.parts import Text, ToolCall
from keel.conversation.usage import Finish, Usage
from keel.store.store import Store

RULES = "- Keep functions short, and name them for what they do.\n" * 30
_WORDS = "order cart price user item total count stock load save check send parse index".split()  # noqa: SIM905


@dataclass(frozen=True)
class Site:
    folder: Path
    model: Model
    scale: float
    """1 is the usual size."""
    files: list[Path]
    """The first fifty are those that an editor has open."""


def lay_out(folder: Path, files: dict[str, str]) -> None:
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text)


def make_repository(folder: Path, count: int) -> list[Path]:
    """Fifty files to a folder, three folders deep. The top folders have rules."""
    chance = random.Random(1)
    names = [
        f"pkg{n // 2500}/mod{n // 50 % 50}/{chance.choice(_WORDS)}_{n}.py" for n in range(count)
    ]
    chance.shuffle(names)
    files = {name: source(chance, 200 if n < 50 else 5) for n, name in enumerate(names)}
    files |= {f"pkg{n}/AGENTS.md": RULES for n in range(-(-count // 2500))}
    lay_out(folder, files | {"AGENTS.md": RULES, ".git/HEAD": "ref: refs/heads/main\n"})
    return [folder / name for name in names]


def source(chance: random.Random, functions: int) -> str:
    def function(number: int) -> str:
        verb, noun = chance.sample(_WORDS, 2)
        return f"def {verb}_{number}({noun}):\n    return {noun} + {chance.randrange(10**7)}\n\n\n"

    return "".join(map(function, range(functions)))


def add_session(folder: Path, messages: int) -> str:
    """Turns of four messages: a prompt, a call, its result and a reply."""
    chance, store, entries = random.Random(messages), Store(), list[Entry]()
    for number in range(messages // 4):
        words, finish = " ".join(chance.choices(_WORDS, k=12)), Finish("done", Usage(900, 0), 0.01)
        call = ToolCall(f"old_{number}", "grep", json.dumps({"pattern": words[:20]}))
        entries += (Prompt(words, "build", NAME), Reply(NAME, parts=[call], finish=finish))
        entries += (ToolStart(call.id), ToolResult(call.id, "done", source(chance, 3)))
        entries.append(Reply(NAME, parts=[Text(words)], finish=finish))
    session = store.create_session(folder).id
    store.enqueue_prompt(session, Prompt("An earlier session", "build", NAME), "now")
    with store.transaction():
        store.remove_from_inbox(store.inbox(session))
        for entry_position, entry in enumerate(entries):
            entry.position = entry_position
            store.add_entry(session, entry)
    store.close()
    return session
