"""Gets one reply from the model into the log, trying again where that can help."""

import asyncio
import re
from contextlib import aclosing

from msgspec.structs import replace

from keel.agent.session import Session
from keel.agent.step import Step
from keel.conversation.entries import ReasoningDropped, Reply
from keel.conversation.events import Notice, Retrying, Streamed
from keel.conversation.parts import Text, ToolCall
from keel.conversation.request import Request
from keel.conversation.usage import Finish, Usage
from keel.history.tokens import part_tokens, request_tokens
from keel.providers.errors import (
    ProviderError,
    StaleReasoningError,
    SystemRoleError,
    TransientError,
)
from keel.providers.retry import retry_delay


async def call_model(session: Session, step: Step) -> Reply:
    model, failures, dropped_reasoning = step.provider.model, 0, False
    while True:
        native = model.system_updates and model.name not in session.without_system_role
        request = session.composer.request(session.log.branch, step, native)
        try:
            return await _stream(session, step, request, Reply(model.name, native, request.effort))
        except TransientError as error:
            failures += 1
            if (seconds := retry_delay(error, failures)) is None:
                raise ProviderError(f"{error} (Given up at attempt {failures}.)") from error
            session.emit(Retrying(session.id, str(error), failures, seconds))
            await asyncio.sleep(seconds)
        except StaleReasoningError as error:
            if dropped_reasoning:
                raise
            dropped_reasoning = True
            session.log.append(ReasoningDropped(reason=str(error)))
        except SystemRoleError:
            if not native:
                raise
            session.without_system_role.add(model.name)


async def _stream(session: Session, step: Step, request: Request, reply: Reply) -> Reply:
    finish = Finish("failed")
    session.log.begin_reply(reply)
    try:
        async with aclosing(step.provider.stream(request)) as fragments:
            async for fragment in fragments:
                if isinstance(fragment, Finish):
                    finish = _with_usage(fragment, step, request, reply)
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
        session.log.finish_reply(finish)
    if finish.stop == "length" and not reply.calls:
        session.emit(Notice(session.id, "The reply reached the model's output limit."))
    elif finish.stop == "refused":
        raise ProviderError(f"The provider stopped the reply. {finish.detail}".strip())
    elif not any(isinstance(part, ToolCall | Text) for part in reply.parts):
        session.emit(Notice(session.id, "The model's reply was empty. Say to go on, or rephrase."))
    return reply


def _with_usage(finish: Finish, step: Step, request: Request, reply: Reply) -> Finish:
    if finish.usage.input:
        return finish
    usage = Usage(fresh=request_tokens(request), output=part_tokens(reply.parts), estimated=True)
    return replace(finish, usage=usage, cost=step.provider.model.cost(usage))


def _made_legal(call: ToolCall, session: Session, reply: Reply) -> ToolCall:
    """Some servers send garbled names or use ids again. Others would reject that for ever."""
    call = replace(call, name=re.sub(r"[^A-Za-z0-9_-]", "_", call.name)[:64] or "unnamed")
    in_reply = (part.id for part in reply.parts if isinstance(part, ToolCall))
    if call.id in session.progress.call_ids or call.id in in_reply:
        return replace(call, id=f"call_{reply.position}_{len(reply.parts)}")
    return call
