"""Keeps the next request within the window and the bill down, or stops and says why it cannot."""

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

# This near the end of the window, a 400 that names no cause is taken for an overflow.
_NEAR_THE_LIMIT = 0.8
_LEAST_REPLY = 256
_MOST_FAILURES = 3
_SHORT_PROMPT_TOKENS = 800


def fit_context_window(session: SessionState, step: Step) -> None:
    """Prunes, or leaves a marker for the next pass of the loop to compact."""
    view, budget, settings = session.history, step.budget, session.project.settings.compaction
    policy = CompactionPolicy(view, step.provider.model, budget, settings, time.time())
    if isinstance(decision := policy.decide(), Prune):
        session.log.append(decision)
        decision = policy.decide() if session.history.at_turn_start else None
    if isinstance(decision, CompactionDue) and _may_compact(session, step):
        session.log.append(decision)
    # Past a limit that was only learned, it is for the provider to say.
    elif view.tokens > (window := step.provider.model.window) - _LEAST_REPLY and settings.auto:
        raise _too_large(session, step, f"takes {window:,}")


def handle_overflow(
    session: SessionState,
    step: Step,
    request: ModelRequest,
    error: ContextOverflowError | BadRequestError,
) -> None:
    """Leaves a marker and remembers the lower limit. Raises where that would not help."""
    tokens, budget = session.history.tokens, step.budget
    if isinstance(error, BadRequestError) and tokens < budget.usable * _NEAR_THE_LIMIT:
        raise error
    named = error.limit if isinstance(error, ContextOverflowError) else None
    model = step.provider.model
    if named and _fits_without_compaction(session, step, request, named):
        session.log.append(ContextWindowLearned(model.name, named, model.window))
        return
    if not session.project.settings.compaction.auto:
        raise KeelError(f"{error} Compact the session, or start a new one.")
    # Images can make a request too large in bytes, which says nothing of the window.
    limit = named or (budget.window if _has_media(request) else tokens)
    entries: list[Entry] = []
    is_first = not session.history.compacted_since_step
    if limit < budget.window and (named or is_first):
        entries.append(ContextWindowLearned(model.name, limit, model.window))
    may_compact = is_first and _fixed_tokens(session) < limit
    session.log.append(*entries, *[CompactionDue("overflow")] * may_compact)
    if not may_compact:
        raise _too_large(session, step, f"refused it ({error})")


def _fits_without_compaction(
    session: SessionState, step: Step, request: ModelRequest, window: int
) -> bool:
    """Whether a request that is made for this smaller window may well be accepted."""
    if window >= step.budget.window:
        return False
    view, model = session.history, step.provider.model
    budget = TokenBudget.for_window(window, model.max_output, session.project.settings.compaction)
    if view.tokens <= budget.usable and view.tokens + (request.max_output or 0) > window:
        return True  # The reply limit alone was too high.
    if view.last_reply or not window < SMALL_CONTEXT_WINDOW <= step.budget.window:
        return False
    # There is no history to compact yet, but a small window gets a shorter prompt and fewer tools.
    replaced = estimate_tokens(step.prompt) + tool_tokens(request.tools)
    return view.tokens - replaced + _SHORT_PROMPT_TOKENS < window


def _may_compact(session: SessionState, step: Step) -> bool:
    """Never twice in a row, and never in vain: that is how compaction would loop."""
    view, told = session.history, session.request_builder.context_state(session.log.branch)
    if view.compacted_since_step or view.failed_compactions >= _MOST_FAILURES:
        return False
    can_shed = bool(told.touched or told.skills)  # Their texts are in the baseline, but can go.
    return can_shed or _fixed_tokens(session) < step.budget.usable - step.budget.summary


def _fixed_tokens(session: SessionState) -> int:
    return session.history.fixed_tokens + _prompt_tokens(session)


def _prompt_tokens(session: SessionState) -> int:
    prompts = (
        held.tokens for held in reversed(session.history.entries) if isinstance(held.entry, Prompt)
    )
    return next(prompts, 0)


def _too_large(session: SessionState, step: Step, verdict: str) -> KeelError:
    epoch, view = session.request_builder.context_state(session.log.branch).epoch, session.history
    assert epoch
    parts = {section.label: estimate_tokens(section.text) for section in epoch.baseline} | {
        "the system prompt": estimate_tokens(epoch.prompt),
        "the tools": tool_tokens(epoch.tools),
        "your prompt": _prompt_tokens(session),
        "the rest of the conversation": view.tokens - _fixed_tokens(session),
    }
    largest = sorted(parts.items(), key=lambda part: -part[1])[:3]
    return KeelError(
        f"The request needs about {view.tokens:,} tokens, and {step.provider.model.name} "
        f"{verdict}. "
        f"The largest parts: {', '.join(f'{name} ({tokens:,})' for name, tokens in largest)}. "
        + "A summary failed, so prompting again may help. " * bool(view.failed_compactions)
        + "Shorten them, or choose a model with a larger window."
    )


def _has_media(request: ModelRequest) -> bool:
    users = [message for message in request.messages if isinstance(message, UserMessage)]
    in_results = any(result.media for message in users for result in message.results)
    return in_results or any(isinstance(part, Media) for each in users for part in each.parts)
