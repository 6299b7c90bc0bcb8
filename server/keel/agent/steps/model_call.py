"""Streams one reply from the model into the log, retrying where that can help."""

import asyncio
import re
import time
from collections.abc import Awaitable, Callable
from contextlib import aclosing
from functools import partial

from msgspec.structs import replace

from keel.agent.session_state import SessionState
from keel.agent.steps.context_window import handle_overflow
from keel.agent.steps.step import Step
from keel.conversation.entries import ReasoningDropped, Reply
from keel.conversation.events import Event, ReplyFragment, Retrying
from keel.conversation.model_request import ModelRequest
from keel.conversation.parts import Text, ToolCall
from keel.conversation.usage import Finish, Usage
from keel.history.prompt_cache import cache_ttl_seconds, choose_cache_lifetime
from keel.history.tokens import with_estimated_usage
from keel.history.truncation import detect_truncated_window
from keel.providers.errors import (
    BadRequestError,
    ContextOverflowError,
    ProviderError,
    StaleReasoningError,
    SystemRoleError,
    TransientError,
)
from keel.providers.retry import retry_delay


async def call_model(session: SessionState, step: Step) -> Reply | None:
    """Return the reply, or None if the request was too large and the step must be rebuilt."""
    model, dropped_reasoning = step.provider.model, False
    while True:
        system_role = model.system_updates and model.name not in session.models_without_system_role
        cache = choose_cache_lifetime(session.history, session.ledger, model, time.time())
        request = session.request_builder.build_request(
            session.log.branch, step, system_role, cache
        )
        request = step.with_reply_limit(request, session.history.tokens)
        try:
            attempt = partial(_stream, session, step, request, system_role)
            return await with_retries(attempt, session.id, session.emit)
        except (ContextOverflowError, BadRequestError) as error:
            handle_overflow(session, step, request, error)
            return None
        except StaleReasoningError as error:
            if dropped_reasoning:
                raise
            dropped_reasoning = True
            session.log.append(ReasoningDropped(reason=str(error)))
        except SystemRoleError:
            if not system_role:
                raise
            session.models_without_system_role.add(model.name)


def warn_if_cache_broken(session: SessionState, step: Step) -> None:
    if session.ledger.cache_seems_broken:
        session.notify_once(
            f"{step.provider.model.name} reported no cached tokens for three similar requests. "
            "A gateway may be dropping the cache marks, which makes each step slower and more "
            "expensive."
        )


async def _stream(
    session: SessionState, step: Step, request: ModelRequest, system_role: bool
) -> Reply:
    model, cache = step.provider.model, request.cache
    reply = Reply(model.name, system_role, request.effort, cache, cache_ttl_seconds(model, cache))
    finish = Finish("failed")
    call_ids: set[str] = set()
    expected_tokens = session.history.tokens
    session.log.begin_reply(reply)
    try:
        async with aclosing(step.provider.stream(request)) as fragments:
            async for fragment in fragments:
                if isinstance(fragment, Finish):
                    finish = fragment
                    continue
                if isinstance(fragment, ToolCall):
                    fragment = _normalize_call(fragment, session, reply.position, call_ids)
                    call_ids.add(fragment.id)
                session.log.stream(fragment)
                session.emit(ReplyFragment(session.id, fragment))
        _check_prompt_was_read(session, step, request, finish.usage, expected_tokens)
    except asyncio.CancelledError:
        finish = replace(finish, stop="cancelled")
        raise
    except ProviderError as error:
        finish = replace(finish, stop="failed", detail=str(error))
        raise
    finally:
        received = session.log.streaming or reply
        # A partial reply is billed too.
        if received.parts or finish.stop not in ("failed", "cancelled"):
            finish = with_estimated_usage(finish, model, request, received)
        session.log.finish_reply(finish)
    for notice in step.provider.take_notices():
        session.notify_once(notice)
    if finish.stop == "length" and not reply.calls:
        session.notify("The reply reached the model's output limit.")
    elif finish.stop == "refused":
        raise ProviderError(f"The provider stopped the reply. {finish.detail}".strip())
    elif not any(isinstance(part, ToolCall | Text) for part in reply.parts):
        session.notify("The model's reply was empty. Ask it to continue, or rephrase.")
    return reply


def _check_prompt_was_read(
    session: SessionState, step: Step, request: ModelRequest, usage: Usage, expected_tokens: int
) -> None:
    """Raise if the server truncated the prompt. The reply then fails, and no tool call runs."""
    model, last = step.provider.model, session.history.last_reply
    if not (window := detect_truncated_window(usage.input, expected_tokens, request, model)):
        return
    message = (
        f"{model.name} reports reading only {usage.input:,} tokens of the prompt, "
        "so its server seems to have cut the rest."
    )
    is_same_model = last and last.model == model.name
    read_before = last.finish.usage.input if last and last.finish and is_same_model else 0
    is_power_of_two = window.bit_count() == 1
    # A server that has read more before may only be leaving cached tokens out of its count.
    if read_before > usage.input and not is_power_of_two:
        session.notify_once(
            f"{model.name} reports far fewer tokens than it was sent. If its server cuts long "
            "prompts, set the model's `limit.context` to the server's window."
        )
        return
    session.notify(message)
    raise ContextOverflowError(message, window)


def _normalize_call(
    call: ToolCall, session: SessionState, position: int, ids_in_reply: set[str]
) -> ToolCall:
    """Fix an invalid tool name or a reused id, which would make other providers reject the log."""
    call = replace(call, name=re.sub(r"[^A-Za-z0-9_-]", "_", call.name)[:64] or "unnamed")
    if call.id in session.turn_state.call_ids or call.id in ids_in_reply:
        return replace(call, id=f"call_{position}_{len(ids_in_reply)}")
    return call


async def with_retries(
    attempt: Callable[[], Awaitable[Reply]], session: str, emit: Callable[[Event], None]
) -> Reply:
    """Retry after transient errors. Each wait is shown to the user, who can cancel it."""
    failures = 0
    while True:
        try:
            return await attempt()
        except TransientError as error:
            failures += 1
            if (seconds := retry_delay(error, failures)) is None:
                raise ProviderError(f"{error} (Given up at attempt {failures}.)") from error
            emit(Retrying(session, str(error), failures, seconds))
            await asyncio.sleep(seconds)
