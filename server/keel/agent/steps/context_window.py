"""Prunes or compacts to fit the context window and save cost, or explains why it cannot."""

import time

from keel.agent.session_state import SessionState
from keel.agent.steps.step import SMALL_CONTEXT_WINDOW, Step
from keel.conversation.entries import CompactionDue, ContextWindowLearned, Entry, Prompt, Prune
from keel.conversation.errors import KeelError
from keel.conversation.model_request import ModelRequest, UserMessage
from keel.conversation.parts import Media
from keel.conversation.text import estimate_tokens
from keel.history.budget import TokenBudget
from keel.history.policy import CompactionPolicy
from keel.history.tokens import tool_tokens
from keel.providers.errors import BadRequestError, ContextOverflowError

# Above this share of the context window, an HTTP 400 with no stated cause counts as an overflow.
_OVERFLOW_THRESHOLD = 0.8
_MIN_REPLY_TOKENS = 256
_MAX_FAILED_COMPACTIONS = 3
_SHORT_SYSTEM_PROMPT_TOKENS = 800


def fit_context_window(session: SessionState, step: Step) -> None:
    """Prune the history, or log `CompactionDue` so that the loop's next pass compacts it."""
    history, budget, settings = session.history, step.budget, session.project.settings.compaction
    policy = CompactionPolicy(history, step.provider.model, budget, settings, time.time())
    if isinstance(decision := policy.decide(), Prune):
        session.log.append(decision)
        decision = policy.decide() if session.history.at_turn_start else None
    if isinstance(decision, CompactionDue) and _may_compact(session, step):
        session.log.append(decision)
    # A learned limit may be too low, so only the model's declared window stops a request here.
    elif settings.auto and history.tokens > step.provider.model.window - _MIN_REPLY_TOKENS:
        raise _too_large_error(session, step, f"takes {step.provider.model.window:,}")


def handle_overflow(
    session: SessionState,
    step: Step,
    request: ModelRequest,
    error: ContextOverflowError | BadRequestError,
) -> None:
    """Record the lower limit and schedule a compaction, or raise if that would not help."""
    tokens, budget = session.history.tokens, step.budget
    if isinstance(error, BadRequestError) and tokens < budget.usable * _OVERFLOW_THRESHOLD:
        raise error
    reported_limit = error.limit if isinstance(error, ContextOverflowError) else None
    model = step.provider.model
    if reported_limit and _fits_without_compaction(session, step, request, reported_limit):
        session.log.append(ContextWindowLearned(model.name, reported_limit, model.window))
        return
    if not session.project.settings.compaction.auto:
        raise KeelError(f"{error} Compact the session, or start a new one.")
    # Images can make a request too large in bytes, which says nothing about the token limit.
    limit = reported_limit or (budget.window if _has_media(request) else tokens)
    entries: list[Entry] = []
    is_first_overflow = not session.history.compacted_since_step
    if limit < budget.window and (reported_limit or is_first_overflow):
        entries.append(ContextWindowLearned(model.name, limit, model.window))
    may_compact = is_first_overflow and _uncompactable_tokens(session) < limit
    if may_compact:
        entries.append(CompactionDue("overflow"))
    session.log.append(*entries)
    if not may_compact:
        raise _too_large_error(session, step, f"refused it ({error})")


def _fits_without_compaction(
    session: SessionState, step: Step, request: ModelRequest, window: int
) -> bool:
    """Return True if a request rebuilt for this smaller context window is likely to fit."""
    if window >= step.budget.window:
        return False
    history, model = session.history, step.provider.model
    budget = TokenBudget.for_window(window, model.max_output, session.project.settings.compaction)
    if history.tokens <= budget.usable and history.tokens + (request.max_output or 0) > window:
        return True  # The reply limit alone was too high.
    becomes_small = window < SMALL_CONTEXT_WINDOW <= step.budget.window
    if history.last_reply or not becomes_small:
        return False
    # There is no history to compact yet, but a small window gets a shorter system prompt
    # and fewer tools.
    replaced = estimate_tokens(step.prompt) + tool_tokens(request.tools)
    return history.tokens - replaced + _SHORT_SYSTEM_PROMPT_TOKENS < window


def _may_compact(session: SessionState, step: Step) -> bool:
    """Return False if a compaction has just run or cannot help, so that it never loops."""
    history, state = session.history, session.request_builder.context_state(session.log.branch)
    if history.compacted_since_step or history.failed_compactions >= _MAX_FAILED_COMPACTIONS:
        return False
    if state.touched or state.skills:
        return True  # A compaction can drop folder rules and skills from the baseline.
    return _uncompactable_tokens(session) < step.budget.usable - step.budget.summary


def _uncompactable_tokens(session: SessionState) -> int:
    return session.history.fixed_tokens + _user_prompt_tokens(session)


def _user_prompt_tokens(session: SessionState) -> int:
    for visible in reversed(session.history.entries):
        if isinstance(visible.entry, Prompt):
            return visible.tokens
    return 0


def _too_large_error(session: SessionState, step: Step, outcome: str) -> KeelError:
    history = session.history
    epoch = session.request_builder.context_state(session.log.branch).epoch
    assert epoch
    parts = {section.label: estimate_tokens(section.text) for section in epoch.baseline} | {
        "the system prompt": estimate_tokens(epoch.prompt),
        "the tools": tool_tokens(epoch.tools),
        "your prompt": _user_prompt_tokens(session),
        "the rest of the conversation": history.tokens - _uncompactable_tokens(session),
    }
    largest = sorted(parts.items(), key=lambda part: -part[1])[:3]
    sizes = ", ".join(f"{name} ({tokens:,})" for name, tokens in largest)
    hint = "A summary failed, so prompting again may help. " if history.failed_compactions else ""
    return KeelError(
        f"The request needs about {history.tokens:,} tokens, and {step.provider.model.name} "
        f"{outcome}. The largest parts: {sizes}. {hint}"
        "Shorten them, or choose a model with a larger window."
    )


def _has_media(request: ModelRequest) -> bool:
    users = [message for message in request.messages if isinstance(message, UserMessage)]
    in_results = any(result.media for message in users for result in message.results)
    return in_results or any(isinstance(part, Media) for message in users for part in message.parts)
