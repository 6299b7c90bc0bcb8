"""Gets one reply from the model into the log, trying again where that can help."""

import asyncio
import re
import time
from contextlib import aclosing
from functools import partial

from msgspec.structs import replace

from keel.agent.session import Session
from keel.agent.steps.retrying import with_retries
from keel.agent.steps.room import note_overflow
from keel.agent.steps.step import Step
from keel.conversation.entries import ReasoningDropped, Reply
from keel.conversation.events import Notice, Streamed
from keel.conversation.parts import Text, ToolCall
from keel.conversation.request import Request
from keel.conversation.usage import Finish
from keel.history.cache import lifetime_for, seconds_kept
from keel.history.tokens import counted
from keel.providers.errors import (
    BadRequestError,
    ProviderError,
    StaleReasoningError,
    SystemRoleError,
    WindowExceededError,
)


async def call_model(session: Session, step: Step) -> Reply | None:
    """None if the request was too large, and a compaction is now due."""
    model, dropped_reasoning = step.provider.model, False
    while True:
        native = model.system_updates and model.name not in session.without_system_role
        cache = lifetime_for(session.view, session.ledger, model, time.time())
        request = session.composer.request(session.log.branch, step, native, cache)
        try:
            return await with_retries(session, partial(_stream, session, step, request, native))
        except (WindowExceededError, BadRequestError) as error:
            note_overflow(session, step, request, error)
            return None
        except StaleReasoningError as error:
            if dropped_reasoning:
                raise
            dropped_reasoning = True
            session.log.append(ReasoningDropped(reason=str(error)))
        except SystemRoleError:
            if not native:
                raise
            session.without_system_role.add(model.name)


async def _stream(session: Session, step: Step, request: Request, native: bool) -> Reply:
    model, cache = step.provider.model, request.cache
    reply = Reply(model.name, native, request.effort, cache, seconds_kept(model, cache))
    finish = Finish("failed")
    session.log.begin_reply(reply)
    try:
        async with aclosing(step.provider.stream(request)) as fragments:
            async for fragment in fragments:
                if isinstance(fragment, Finish):
                    finish = counted(fragment, model, request, reply)
                    continue
                if isinstance(fragment, ToolCall):
                    fragment = _made_legal(fragment, session, reply)
                session.log.stream(fragment)
                session.emit(Streamed(session.id, fragment))
    except asyncio.CancelledError:
        finish = replace(finish, stop="cancelled")
        raise
    except ProviderError as error:
        finish = Finish("failed", detail=str(error))
        raise
    finally:
        if reply.parts:  # A reply that broke off is paid for too.
            finish = counted(finish, model, request, reply)
        session.log.finish_reply(finish)
    if finish.stop == "length" and not reply.calls:
        session.emit(Notice(session.id, "The reply reached the model's output limit."))
    elif finish.stop == "refused":
        raise ProviderError(f"The provider stopped the reply. {finish.detail}".strip())
    elif not any(isinstance(part, ToolCall | Text) for part in reply.parts):
        session.emit(Notice(session.id, "The model's reply was empty. Say to go on, or rephrase."))
    return reply


def _made_legal(call: ToolCall, session: Session, reply: Reply) -> ToolCall:
    """Some servers send garbled names or use ids again. Others would reject that for ever."""
    call = replace(call, name=re.sub(r"[^A-Za-z0-9_-]", "_", call.name)[:64] or "unnamed")
    in_reply = (part.id for part in reply.parts if isinstance(part, ToolCall))
    if call.id in session.progress.call_ids or call.id in in_reply:
        return replace(call, id=f"call_{reply.position}_{len(reply.parts)}")
    return call
