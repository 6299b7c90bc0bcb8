"""Runs the tool calls of one reply. Whatever happens, each call gets one stored result."""

import asyncio
import logging
from dataclasses import replace
from itertools import groupby
from typing import Any

import msgspec

from keel.agent.session import Session
from keel.agent.steps.repeats import check_repeats
from keel.agent.steps.step import Step
from keel.agent.steps.tool_context import tool_context
from keel.conversation.entries import Reply, Todos, ToolResult, ToolStart, ToolStatus
from keel.conversation.errors import RefusedError, ToolError
from keel.conversation.events import Printed, ToolCallStarted
from keel.conversation.hiding import hidden
from keel.conversation.parts import ToolCall, parse_arguments
from keel.conversation.text import well_formed
from keel.store.faults import StoreError
from keel.tools.bounded import bounded
from keel.tools.editing.changing import HeldError
from keel.tools.registry import describe_call
from keel.tools.tool import Output, Tool, ToolContext
from keel.wording import Wording
from keel.workspace.offload import let_others_run

_say = Wording("calls")
_logger = logging.getLogger(__name__)

_WORTH_A_POINTER = 1000


async def run_calls(session: Session, step: Step, reply: Reply) -> None:
    """In the model's order, except that neighbours which only read run side by side."""
    calls = reply.calls
    if not calls:
        return
    if reply.finish and reply.finish.stop == "length" and reply.parts[-1] is calls[-1]:
        session.log.append(ToolResult(calls.pop().id, "failed", _say("cut-off")))
    tools = step.tools_for(call.name for call in calls)
    reading = {name for name, tool in tools.items() if tool.read_only}
    context = tool_context(session, step, len(reply.calls))
    for only_read, group in groupby(calls, lambda call: call.name.lower() in reading):
        neighbours = list(group)
        if only_read and len(neighbours) > 1:
            for call in neighbours:
                await check_repeats(session, step.agent, call)
            async with asyncio.TaskGroup() as tasks:
                for call in neighbours:
                    tasks.create_task(_run(session, call, tools, context))
        else:
            for call in neighbours:
                if call is not calls[0]:
                    await let_others_run()
                await check_repeats(session, step.agent, call)
                await _run(session, call, tools, context)


def close_unfinished_calls(session: Session) -> None:
    """After a cancel or a crash. A call is never run again: it may have had its effect."""
    started, ended = set(), set()
    for entry in reversed(session.log.branch):
        if isinstance(entry, ToolStart):
            started.add(entry.call_id)
        elif isinstance(entry, ToolResult):
            ended.add(entry.call_id)
        elif isinstance(entry, Reply):
            for call in entry.calls:
                if call.id not in ended:
                    text = _say("interrupted") if call.id in started else _say("not-started")
                    session.log.append(ToolResult(call.id, "cancelled", text))
            return


async def _run(
    session: Session, call: ToolCall, tools: dict[str, Tool[Any]], context: ToolContext
) -> None:
    info = describe_call(call, context.home)
    session.emit(ToolCallStarted(session.id, call.id, call.name, info.kind, info.title, info.paths))
    context = replace(
        context,
        guard=replace(context.guard, call_id=call.id),
        show=lambda text: session.emit(Printed(session.id, text, call.id)),
    )
    session.log.append(ToolStart(call.id))
    status, output = await _outcome(call, tools, context)
    text = well_formed(output.text) if output.text.strip() else _say("empty")
    is_lookup = status == "done" and tools[call.name.lower()].read_only and not output.media
    if is_lookup and len(text) > _WORTH_A_POINTER and (copy := session.view.copy_of(text)):
        text, output = _say("same-as-before", call=copy.call_id), replace(output, covers=None)
    kept = Output(text, output=output.output) if output.output else bounded(text, context)
    result = ToolResult(
        call_id=call.id,
        status=status,
        text=kept.text,
        media=output.media,
        output=kept.output,
        touched=tuple(well_formed(str(path.resolve())) for path in output.touched),
        seen={well_formed(str(path)): digest for path, digest in output.seen.items()},
        skills=output.skills,
        covers=output.covers,
        diff=hidden(output.diff),
        broke=output.broke,
        shown={well_formed(str(path)): lines for path, lines in output.shown.items()},
    )
    session.log.append(result, *([] if output.todos is None else [Todos(output.todos)]))


async def _outcome(
    call: ToolCall, tools: dict[str, Tool[Any]], context: ToolContext
) -> tuple[ToolStatus, Output]:
    try:
        if (tool := tools.get(call.name.lower())) is None:
            raise ToolError(_say("unknown-tool", name=call.name, tools=", ".join(tools)))
        return "done", await tool.run(_arguments(call, tool), context)
    except HeldError as held:
        return "held", Output(str(held), touched=held.paths)
    except RefusedError as refusal:
        return "refused", Output(str(refusal))
    except (ToolError, OSError, UnicodeError) as error:
        return "failed", Output(str(error))
    except StoreError:  # Nothing more can be recorded, and it is the user who can help.
        raise
    except Exception as error:
        _logger.exception("The tool %s failed", call.name)
        return "failed", Output(_say("crashed", problem=repr(error)))


def _arguments(call: ToolCall, tool: Tool[Any]) -> Any:
    """Forgiving of what weaker models send: numbers as strings, null for "not given"."""
    try:
        given = parse_arguments(call.arguments)
        if isinstance(given, dict):
            given = {
                name: well_formed(value) if isinstance(value, str) else value
                for name, value in given.items()
                if value is not None
            }
        return msgspec.convert(given, tool.arguments, strict=False)
    except (ValueError, msgspec.ValidationError) as problem:
        raise ToolError(_say("bad-arguments", problem=problem)) from None
