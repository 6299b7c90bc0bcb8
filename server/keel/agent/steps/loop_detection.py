"""Notices a model that makes the same call, or the same few calls, over and over."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from itertools import takewhile

from keel.conversation.entries import Entry, Prompt, Reply, ToolResult
from keel.conversation.errors import KeelError
from keel.conversation.parts import ToolCall, parse_arguments
from keel.conversation.requests import LoopRequest, Prompter, yes_or_no
from keel.conversation.text import sanitize_unicode
from keel.permissions.rules import PermissionRules
from keel.prompt_files import PromptFile
from keel.store.log import SessionLog

_prompt = PromptFile("calls")

_TIMES = 3
_LONGEST_CYCLE = 12
_DURATION = re.compile(r"\b\d+(?:\.\d+)? ?(?:ms|s|secs?|seconds?)\b")


@dataclass
class _Made:
    """A call, with its result if it has one yet."""

    call: ToolCall
    result: ToolResult | None

    def is_same_call(self, other: "_Made") -> bool:
        is_same_tool = self.call.name.lower() == other.call.name.lower()
        return is_same_tool and self._arguments == other._arguments

    @cached_property
    def outcome(self) -> str | None:
        """The result's text, without what differs on every run of a command."""
        if self.result is None:
            return None
        return _DURATION.sub("", self.result.text.replace(self.result.output or "", ""))

    @cached_property
    def _arguments(self) -> object:
        """Spacing and the order of the arguments make no difference."""
        try:
            return parse_arguments(self.call.arguments)
        except ValueError:
            return self.call.arguments


class _History:
    """A call and those before it, the newest first. It reads only as far back as it is asked."""

    def __init__(self, call: ToolCall, branch: list[Entry]) -> None:
        self._unread = _back_from(call, branch)
        self.calls: list[_Made] = []

    def reaches(self, index: int) -> bool:
        while len(self.calls) <= index and (made := next(self._unread, None)):
            self.calls.append(made)
        return index < len(self.calls)


async def check_for_loop(
    call: ToolCall, log: SessionLog, rules: PermissionRules, ask: Prompter, session: str
) -> None:
    """Asks at the end of every third round of the same calls. Without a yes, it ends the turn."""
    history = _History(call, log.branch)
    for length in range(1, _LONGEST_CYCLE + 1):
        if (run := _run_length(history, length)) % (_TIMES * length) == 0:
            cycle = [made.call for made in reversed(history.calls[:length])]
            await _ask(cycle, run // length, log, rules, ask, session)
            return


def _run_length(history: _History, length: int) -> int:
    """Returns how many of the newest calls belong to rounds of the same `length` calls.

    Calls that take turns are ordinary work while their results change, as when a build is watched.
    A change to a file that can be made again has been taken back, so then results do not matter.
    """
    calls, run = history.calls, length
    while history.reaches(run) and calls[run].is_same_call(calls[run - length]):
        run += 1
    if length == 1 or any(made.result and made.result.diff for made in calls[length:run]):
        return run
    for index in range(length, run):
        if calls[index - length].outcome not in (None, calls[index].outcome):
            return index
    return run


async def _ask(
    cycle: list[ToolCall],
    times: int,
    log: SessionLog,
    rules: PermissionRules,
    ask: Prompter,
    session: str,
) -> None:
    call = cycle[-1]
    actions = {rules.decide("doom_loop", made.name.lower(), "ask") for made in cycle}
    if actions == {"allow"}:
        return
    if len(cycle) == 1:
        what, detail = f"{call.name} call", call.arguments
    else:
        what = f"{len(cycle)} calls"
        detail = "\n".join(f"{made.name} {made.arguments}" for made in cycle)
    found = sanitize_unicode(f"The model made the same {what} {times} times running.")
    request = LoopRequest(
        session=session,
        title=f"{found} Go on?",
        detail=detail,
        options=yes_or_no("Go on", "Stop"),
    )
    answer = None if "deny" in actions else await ask(request)
    if request.chosen(answer).kind != "reject":
        return
    note = answer.note if answer else ""
    text = _prompt("repeated-with-note", note=note) if note else _prompt("repeated")
    log.append(ToolResult(call.id, "refused", sanitize_unicode(text)))
    raise KeelError(f"{found} The turn was stopped; tell it what to try instead.")


def _back_from(call: ToolCall, branch: list[Entry]) -> Iterator[_Made]:
    """Yields that call and those before it, as far as the last prompt."""
    is_reached = False
    results: dict[str, ToolResult] = {}
    for entry in takewhile(lambda entry: not isinstance(entry, Prompt), reversed(branch)):
        if isinstance(entry, ToolResult):
            results[entry.call_id] = entry
        elif isinstance(entry, Reply):
            for made in reversed(entry.calls):
                if is_reached := is_reached or made.id == call.id:
                    yield _Made(made, results.get(made.id))
