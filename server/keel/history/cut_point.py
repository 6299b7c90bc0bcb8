"""Chooses where a compaction cuts the history, and renders the state that is carried over."""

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

_MAX_LISTED_FILES = 40


@dataclass(frozen=True, slots=True)
class CutPoint:
    summarized: list[VisibleEntry]
    """The entries that the summary replaces."""
    running_prompts: list[VisibleEntry]
    """The prompts of the running turn, on either side of the cut."""
    kept_from: int
    live: tuple[int, ...]
    """The positions of the running turn's prompts before the cut, which are kept word for word."""


def find_cut_point(
    view: VisibleHistory, budget: TokenBudget, tail_turns: int, is_running: bool
) -> CutPoint | None:
    """Choose a cut before a prompt or a reply, so that no call is separated from its result."""
    visible = view.entries
    start = len(visible)
    tokens = 0
    turns = 0
    live = []
    for index in reversed(range(len(visible))):
        entry = visible[index].entry
        tokens += visible[index].tokens
        in_running_turn = is_running and not turns
        if in_running_turn and isinstance(entry, Prompt):
            live.append(entry.position)
        last_reply = view.last_reply
        is_unseen = in_running_turn and last_reply and entry.position >= last_reply.position
        limit = budget.unseen_results if is_unseen else budget.tail
        if tokens <= limit and turns < tail_turns and isinstance(entry, Prompt | Reply):
            start = index
        if isinstance(entry, Prompt) and not entry.steering:
            turns += 1
    summarized = [item for item in visible[:start] if item.entry.position not in live]
    # An earlier summary that was written for a larger window may be the only thing to shrink.
    is_oversized = (
        sum(item.tokens for item in summarized) > budget.summary + 2 * budget.carried_state
    )
    if not is_oversized and not any(isinstance(item.entry, Prompt | Reply) for item in summarized):
        return None
    newest = max(item.entry.position for item in visible)
    kept_from = visible[start].entry.position if start < len(visible) else newest + 1
    running = [item for item in visible if item.entry.position in live]
    live_before_cut = tuple(sorted(position for position in live if position < kept_from))
    return CutPoint(summarized, running, kept_from, live_before_cut)


def files_touched(branch: list[Entry]) -> dict[str, bool]:
    """Map each touched file to whether it was changed, with the most recent last."""
    files: dict[str, bool] = {}
    for entry in branch:
        if isinstance(entry, ToolResult):
            for path in entry.touched:
                files[path] = files.pop(path, False) or bool(entry.diff)
    return files


def render_carried_state(
    branch: list[Entry], view: VisibleHistory, cut: CutPoint, budget: TokenBudget, home: Path
) -> str:
    """Render the pins, todos and file names that must survive, since a summary may omit them."""
    limit, blocks = budget.carried_state * BYTES_PER_TOKEN, []
    removed = takewhile(lambda entry: entry.position < cut.kept_from, branch)
    pinned_positions = view.pins.keys() - cut.live
    pinned = [entry for entry in removed if entry.position in pinned_positions]
    for entry in pinned:
        marker = _prompt("cut", at=entry.position)
        text = truncate_middle(entry_text(entry), limit // len(pinned), marker)
        blocks.append(_prompt("pinned", text=text))
    if (todos := find_latest(branch, Todos)) and todos.items:
        items = "\n".join(f"- [{todo.status}] {todo.content}" for todo in todos.items)
        blocks.append(_prompt("todos", items=truncate_middle(items, limit, "…")))
    files = list(files_touched(branch).items())
    for is_changed in (True, False):
        names = [display_path(Path(path), home) for path, changed in files if changed == is_changed]
        if listed := truncate_middle(", ".join(names[-_MAX_LISTED_FILES:]), limit // 4, "…"):
            blocks.append(
                _prompt("changed", files=listed) if is_changed else _prompt("read", files=listed)
            )
    return "\n\n".join(blocks)
