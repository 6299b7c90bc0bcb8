"""Where a compaction cuts the history, and what it carries over the cut in words."""

from dataclasses import dataclass
from itertools import takewhile
from pathlib import Path

from keel.conversation.entries import Entry, Prompt, Reply, Todos, ToolResult, find_latest
from keel.conversation.text import BYTES_PER_TOKEN, truncate_middle
from keel.history.budget import TokenBudget
from keel.history.plain_text import entry_text
from keel.history.visible import VisibleEntry, VisibleHistory
from keel.prompt_files import PromptFile
from keel.workspace.folders import display_path

_prompt = PromptFile("compaction")

_MOST_FILES = 40


@dataclass(frozen=True, slots=True)
class CutPoint:
    summarized: list[VisibleEntry]
    """What the summary replaces."""
    running_prompts: list[VisibleEntry]
    """The prompts of the running turn, wherever they lie."""
    kept_from: int
    live: tuple[int, ...]
    """Prompts of the running turn that lie before the cut, and are kept word for word."""


def find_cut_point(
    view: VisibleHistory, budget: TokenBudget, tail_turns: int, is_running: bool
) -> CutPoint | None:
    """Only before a prompt or a reply, so never between a call and its result."""
    held = view.entries
    start, tokens, turns, live = len(held), 0, 0, []
    for index in reversed(range(len(held))):
        entry = held[index].entry
        tokens += held[index].tokens
        if is_running and not turns and isinstance(entry, Prompt):
            live.append(entry.position)
        is_unseen = (
            is_running
            and not turns
            and view.last_reply
            and entry.position >= view.last_reply.position
        )
        room = budget.unseen_results if is_unseen else budget.tail
        if tokens <= room and turns < tail_turns and isinstance(entry, Prompt | Reply):
            start = index
        turns += isinstance(entry, Prompt) and not entry.steering
    segment = [each for each in held[:start] if each.entry.position not in live]
    # A summary that was written for a larger window may be all that is in the way.
    is_oversized = sum(each.tokens for each in segment) > budget.summary + 2 * budget.carried_state
    if not is_oversized and not any(isinstance(each.entry, Prompt | Reply) for each in segment):
        return None
    newest = max(each.entry.position for each in held)
    kept_from = held[start].entry.position if start < len(held) else newest + 1
    running = [each for each in held if each.entry.position in live]
    return CutPoint(segment, running, kept_from, tuple(sorted(at for at in live if at < kept_from)))


def files_touched(branch: list[Entry]) -> dict[str, bool]:
    """Each with whether it was changed, the last touched last."""
    files: dict[str, bool] = {}
    for entry in branch:
        for path in entry.touched if isinstance(entry, ToolResult) else ():
            files[path] = files.pop(path, False) or bool(
                isinstance(entry, ToolResult) and entry.diff
            )
    return files


def render_carried_state(
    branch: list[Entry], view: VisibleHistory, cut: CutPoint, budget: TokenBudget, home: Path
) -> str:
    """What must survive is carried by code, since a summary may leave anything out."""
    room, blocks = budget.carried_state * BYTES_PER_TOKEN, []
    gone = takewhile(lambda entry: entry.position < cut.kept_from, branch)
    pinned = [e for e in gone if e.position in view.pins and e.position not in cut.live]
    for entry in pinned:
        text = truncate_middle(
            entry_text(entry), room // len(pinned), _prompt("cut", at=entry.position)
        )
        blocks.append(_prompt("pinned", text=text))
    if (todos := find_latest(branch, Todos)) and todos.items:
        items = "\n".join(f"- [{todo.status}] {todo.content}" for todo in todos.items)
        blocks.append(_prompt("todos", items=truncate_middle(items, room, "…")))
    files = list(files_touched(branch).items())
    for is_changed in (True, False):
        names = [display_path(Path(path), home) for path, changed in files if changed == is_changed]
        if listed := truncate_middle(", ".join(names[-_MOST_FILES:]), room // 4, "…"):
            blocks.append(
                _prompt("changed", files=listed) if is_changed else _prompt("read", files=listed)
            )
    return "\n\n".join(blocks)
