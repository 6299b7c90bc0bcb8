"""The one path that every tool call takes, template snippets and Keel's own edits included.

The steps are: parse, before-hooks, authorize, checkpoint, run, after-hooks and bound. The caller
then logs the output.
"""

import logging
from collections.abc import Awaitable, Callable, Mapping
from contextlib import AbstractAsyncContextManager, AsyncExitStack
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import msgspec

from keel.conversation.errors import RefusedError, ToolError
from keel.conversation.parts import ToolCall, parse_arguments
from keel.prompt_files import PromptFile
from keel.store.errors import StoreError
from keel.tools.checkpoint import ProgramAction, run_with_checkpoint
from keel.tools.editing.file_changes import UnseenRulesError
from keel.tools.tool import Action, Tool, ToolContext, ToolOutcome
from keel.tools.truncation import truncate_output

_prompt = PromptFile("calls")
_logger = logging.getLogger(__name__)


@dataclass(frozen=True, slots=True)
class Invocation:
    """A call whose tool is known and whose arguments are valid."""

    tool: Tool[Any]
    arguments: Any
    context: ToolContext


BeforeHook = Callable[[Invocation], Awaitable[Invocation]]
"""Runs before authorization. It may return changed arguments, or raise `RefusedError`."""
AroundHook = Callable[[Invocation], AbstractAsyncContextManager[None]]
"""Is entered once a call is authorized, and exited however the call ends."""
AfterHook = Callable[[Invocation, ToolOutcome], Awaitable[ToolOutcome]]
"""Receives the output of a call that ran, even if it failed, and may return a changed one."""


@dataclass(frozen=True, slots=True)
class Pipeline:
    before_hooks: tuple[BeforeHook, ...] = ()
    around_hooks: tuple[AroundHook, ...] = ()
    after_hooks: tuple[AfterHook, ...] = ()

    async def run_call(
        self, call: ToolCall, tools: Mapping[str, Tool[Any]], context: ToolContext
    ) -> ToolOutcome:
        """Parse one of the model's calls, and run it."""
        try:
            if (tool := tools.get(call.name.lower())) is None:
                raise ToolError(_prompt("unknown-tool", name=call.name, tools=", ".join(tools)))
            arguments = _parse(call, tool)
        except Exception as error:
            return _bound(_failure(error), context)
        return await self.run(Invocation(tool, arguments, context))

    async def run(self, invocation: Invocation) -> ToolOutcome:
        """A refusal or a failure is returned as the output's status, and is not raised."""
        try:
            for before_hook in self.before_hooks:
                invocation = await before_hook(invocation)
            action = await invocation.tool.authorize(invocation.arguments, invocation.context)
            async with AsyncExitStack() as stack:
                for around_hook in self.around_hooks:
                    await stack.enter_async_context(around_hook(invocation))
                run = partial(_run_action, action)
                if isinstance(action, ProgramAction):
                    output = await run_with_checkpoint(run, action, invocation.context)
                else:
                    output = await run()
        except Exception as error:
            return _bound(_failure(error), invocation.context)
        for after_hook in self.after_hooks:
            output = await after_hook(invocation, output)
        return _bound(output, invocation.context)


async def _run_action(action: Action) -> ToolOutcome:
    try:
        return await action()
    except Exception as error:
        return _failure(error)


def _parse(call: ToolCall, tool: Tool[Any]) -> Any:
    """Accept what weaker models send: numbers as strings, and null for an omitted argument."""
    try:
        arguments = parse_arguments(call.arguments)
        if isinstance(arguments, dict):
            arguments = {name: value for name, value in arguments.items() if value is not None}
        return msgspec.convert(arguments, tool.arguments, strict=False)
    except (ValueError, msgspec.ValidationError) as problem:
        raise ToolError(_prompt("bad-arguments", problem=problem)) from None


def _failure(error: Exception) -> ToolOutcome:
    match error:
        case UnseenRulesError():
            return ToolOutcome(str(error), status="held", touched=error.paths)
        case RefusedError():
            return ToolOutcome(str(error), status="refused")
        case ToolError() | OSError() | UnicodeError():
            return ToolOutcome(str(error), status="failed")
        case StoreError():  # Nothing more can be recorded, and only the user can fix that.
            raise error
    _logger.error("A tool call failed unexpectedly", exc_info=error)
    return ToolOutcome(_prompt("crashed", problem=repr(error)), status="failed")


def _bound(output: ToolOutcome, context: ToolContext) -> ToolOutcome:
    if output.output:  # The tool has already cut its text, and saved the whole to a file.
        return output
    kept = truncate_output(output.text if output.text.strip() else _prompt("empty"), context)
    return replace(output, text=kept.text, output=kept.output)
