"""Runs the tool calls of one reply. Whatever happens, each call gets one stored result."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from dataclasses import replace
from functools import partial
from itertools import groupby
from typing import Any

from keel.agent.session_state import SessionState
from keel.agent.steps.context_updates import log_file_changes
from keel.agent.steps.loop_detection import check_for_loop
from keel.agent.steps.step import Step
from keel.agent.steps.tool_context import build_tool_context
from keel.conversation.entries import Reply, Todos, ToolResult, ToolStart
from keel.conversation.events import CommandOutput, ToolCallStarted
from keel.conversation.parts import ToolCall
from keel.conversation.redaction import redact
from keel.prompt_files import PromptFile
from keel.tools.pipeline import Invocation
from keel.tools.registry import describe_call
from keel.tools.tool import CallInterrupted, Tool, ToolContext, ToolOutcome
from keel.workspace.encoding import text_digest
from keel.workspace.offload import yield_to_event_loop

_prompt = PromptFile("calls")

_MIN_DEDUPLICATED_CHARS = 1000


async def run_tool_calls(session: SessionState, step: Step, reply: Reply) -> None:
    """Run the calls in the model's order. Consecutive read-only calls run concurrently."""
    calls = reply.calls
    if not calls:
        return
    if reply.finish and reply.finish.stop == "length" and reply.parts[-1] is calls[-1]:
        session.log.append(ToolResult(calls.pop().id, "failed", _prompt("cut-off")))
    tools = step.tools_for(call.name for call in calls)
    read_only_tools = {name for name, tool in tools.items() if tool.read_only}
    context = build_tool_context(session, step, len(reply.calls))

    async def check_loop(call: ToolCall) -> None:
        rules = context.guard.policy.rules
        await check_for_loop(call, session.log, rules, session.ask, session.owner.id)

    for is_read_only, group in groupby(calls, lambda call: call.name.lower() in read_only_tools):
        batch = list(group)
        if is_read_only and len(batch) > 1:
            for call in batch:
                await check_loop(call)
            async with asyncio.TaskGroup() as tasks:
                for call in batch:
                    tasks.create_task(_run_call(session, step, call, tools, context))
        else:
            for call in batch:
                if call is not calls[0]:
                    await yield_to_event_loop()
                await check_loop(call)
                await _run_call(session, step, call, tools, context)


def close_unfinished_calls(session: SessionState) -> None:
    """Give each call a result after a cancel or crash. None is rerun, as it may have had effect."""
    started, ended = set(), set()
    for entry in reversed(session.log.branch):
        if isinstance(entry, ToolStart):
            started.add(entry.call_id)
        elif isinstance(entry, ToolResult):
            ended.add(entry.call_id)
        elif isinstance(entry, Reply):
            for call in entry.calls:
                if call.id not in ended:
                    text = _prompt("interrupted") if call.id in started else _prompt("not-started")
                    session.log.append(ToolResult(call.id, "cancelled", text))
            return


async def _run_call(
    session: SessionState,
    step: Step,
    call: ToolCall,
    tools: dict[str, Tool[Any]],
    context: ToolContext,
) -> None:
    info = describe_call(call, context.home)
    session.emit(ToolCallStarted(session.id, call.id, call.name, info.kind, info.title, info.paths))
    context = replace(
        context,
        guard=replace(context.guard, call_id=call.id),
        stream_output=lambda text: session.emit(CommandOutput(session.id, text, call.id)),
    )
    shared = session.pipeline
    pipeline = replace(
        shared,
        around_hooks=(*shared.around_hooks, partial(_log_start, session, step, call.id)),
        after_hooks=(*shared.after_hooks, partial(_deduplicate_result, session)),
    )
    try:
        output = await pipeline.run_call(call, tools, context)
    except CallInterrupted as interrupted:
        _log_result(session, step, call.id, interrupted.output)
        raise asyncio.CancelledError from None
    _log_result(session, step, call.id, output)


@asynccontextmanager
async def _log_start(
    session: SessionState, step: Step, call_id: str, invocation: Invocation
) -> AsyncIterator[None]:
    """Log the start, so that after a crash a started call differs from one that never ran."""
    if not invocation.tool.read_only:
        log_file_changes(session, step)
    session.log.append(ToolStart(call_id))
    yield


async def _deduplicate_result(
    session: SessionState, invocation: Invocation, output: ToolOutcome
) -> ToolOutcome:
    """Replace a long result that the model can still see with a reference to the earlier call."""
    is_lookup = output.status == "done" and invocation.tool.read_only and not output.media
    if not is_lookup or len(output.text) <= _MIN_DEDUPLICATED_CHARS:
        return output
    if copy := session.history.find_identical_result(output.text):
        return replace(output, text=_prompt("same-as-before", call=copy.call_id), covers=None)
    return output


def _log_result(session: SessionState, step: Step, call_id: str, output: ToolOutcome) -> None:
    result = ToolResult(
        call_id=call_id,
        status=output.status,
        text=output.text,
        media=output.media,
        output=output.output,
        touched=tuple(str(path.resolve()) for path in output.touched),
        seen=_save_seen_texts(session, step, output),
        skills=output.skills,
        covers=output.covers,
        diff=redact(output.diff),
        broke=output.broke,
        shown={str(path): lines for path, lines in output.shown.items()},
        exit_code=output.exit_code,
        sandbox=output.sandbox,
        changed=tuple(map(str, output.changed)),
    )
    session.log.append(result, *([] if output.todos is None else [Todos(output.todos)]))
    if result.changed:  # If the turn stops here, later changes must not count as the command's.
        log_file_changes(session, step)


def _save_seen_texts(
    session: SessionState, step: Step, output: ToolOutcome
) -> dict[str, str | None]:
    """Store the texts that later changes are compared with, and return their digests."""
    seen = session.request_builder.context_state(session.log.branch).files
    digests: dict[str, str | None] = dict.fromkeys(map(str, output.seen))
    for path, text in output.seen.items():
        if text is not None:
            digests[str(path)] = digest = text_digest(text)
            if output.covers and seen.would_hide_change(path, digest, output.shown.get(path)):
                log_file_changes(session, step, path)
            session.external_changes.save_text(path, digest, text)
    return digests
