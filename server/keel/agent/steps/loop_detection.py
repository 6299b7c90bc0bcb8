"""Detects a model that keeps repeating the same tool call, or the same few calls."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property, lru_cache
from itertools import takewhile

from keel.conversation.entries import Entry, Prompt, Reply, ToolResult
from keel.conversation.errors import KeelError
from keel.conversation.parts import ToolCall, parse_arguments
from keel.conversation.requests import LoopRequest, Prompter, yes_or_no
from keel.permissions.rules import PermissionRules
from keel.prompt_files import PromptFile
from keel.store.log import SessionLog

_prompt = PromptFile("calls")

_ROUNDS_BEFORE_ASKING = 3
_MAX_CYCLE_LENGTH = 12
_DURATION = re.compile(r"\b\d+(?:\.\d+)? ?(?:ms|s|secs?|seconds?)\b")


@dataclass
class _CallRecord:
    """A call, with its result if it has one yet."""

    call: ToolCall
    result: ToolResult | None

    def is_same_call(self, other: "_CallRecord") -> bool:
        is_same_tool = self.call.name.lower() == other.call.name.lower()
        return is_same_tool and _parsed(self.call.arguments) == _parsed(other.call.arguments)

    @cached_property
    def outcome(self) -> str | None:
        """The result's text without durations and output file names, which differ on each run."""
        if self.result is None:
            return None
        return _DURATION.sub("", self.result.text.replace(self.result.output or "", ""))


@lru_cache(maxsize=2 * _MAX_CYCLE_LENGTH)
def _parsed(arguments: str) -> object:
    """Parse a call's arguments, so that spacing and key order do not affect comparisons."""
    try:
        return parse_arguments(arguments)
    except ValueError:
        return arguments


class _CallHistory:
    """A call and those before it, newest first. The log is read lazily."""

    def __init__(self, call: ToolCall, branch: list[Entry]) -> None:
        self._unread = _calls_backwards_from(call, branch)
        self.calls: list[_CallRecord] = []

    def has_index(self, index: int) -> bool:
        while len(self.calls) <= index and (record := next(self._unread, None)):
            self.calls.append(record)
        return index < len(self.calls)


async def check_for_loop(
    call: ToolCall, log: SessionLog, rules: PermissionRules, ask: Prompter, session: str
) -> None:
    """Ask the user after every third round of the same calls, and raise unless they agree."""
    history = _CallHistory(call, log.branch)
    for length in range(1, _MAX_CYCLE_LENGTH + 1):
        if (run := _run_length(history, length)) % (_ROUNDS_BEFORE_ASKING * length) == 0:
            cycle = [record.call for record in reversed(history.calls[:length])]
            await _ask_to_continue(cycle, run // length, log, rules, ask, session)
            return


def _run_length(history: _CallHistory, length: int) -> int:
    """Return how many of the newest calls belong to rounds of the same `length` calls.

    Alternating calls are not a loop while their results change, as when polling a build. Results
    are ignored if a call edits a file, since an edit can only be repeated after it was reverted.
    """
    calls, run = history.calls, length
    while history.has_index(run) and calls[run].is_same_call(calls[run - length]):
        run += 1
    if length == 1 or any(record.result and record.result.diff for record in calls[length:run]):
        return run
    for index in range(length, run):
        if calls[index - length].outcome not in (None, calls[index].outcome):
            return index
    return run


async def _ask_to_continue(
    cycle: list[ToolCall],
    times: int,
    log: SessionLog,
    rules: PermissionRules,
    ask: Prompter,
    session: str,
) -> None:
    call = cycle[-1]
    actions = {rules.decide("doom_loop", member.name.lower(), "ask") for member in cycle}
    if actions == {"allow"}:
        return
    if len(cycle) == 1:
        what, detail = f"{call.name} call", call.arguments
    else:
        what = f"{len(cycle)} calls"
        detail = "\n".join(f"{member.name} {member.arguments}" for member in cycle)
    summary = f"The model made the same {what} {times} times running."
    request = LoopRequest(
        session=session,
        title=f"{summary} Go on?",
        detail=detail,
        options=yes_or_no("Go on", "Stop"),
    )
    answer = None if "deny" in actions else await ask(request)
    if request.chosen(answer).kind != "reject":
        return
    note = answer.note if answer else ""
    text = _prompt("repeated-with-note", note=note) if note else _prompt("repeated")
    log.append(ToolResult(call.id, "refused", text))
    raise KeelError(f"{summary} The turn was stopped; tell it what to try instead.")


def _calls_backwards_from(call: ToolCall, branch: list[Entry]) -> Iterator[_CallRecord]:
    """Yield `call` and the calls before it, back to the last prompt."""
    is_reached = False
    results: dict[str, ToolResult] = {}
    for entry in takewhile(lambda entry: not isinstance(entry, Prompt), reversed(branch)):
        if isinstance(entry, ToolResult):
            results[entry.call_id] = entry
        elif isinstance(entry, Reply):
            for candidate in reversed(entry.calls):
                if is_reached := is_reached or candidate.id == call.id:
                    yield _CallRecord(candidate, results.get(candidate.id))
