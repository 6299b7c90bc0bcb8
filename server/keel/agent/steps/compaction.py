"""Summarises the history when a `CompactionDue` marker asks. A bad summary changes nothing."""

import asyncio
import time
from contextlib import aclosing, suppress
from dataclasses import dataclass, field, replace
from pathlib import Path

from keel.agent.session_state import SessionState
from keel.agent.steps.model_call import with_retries
from keel.agent.steps.step import Step
from keel.context.registry import SourceSample
from keel.conversation.entries import Compaction, CompactionDue, CompactionFailed, Reply
from keel.conversation.errors import KeelError
from keel.conversation.model_request import ModelRequest
from keel.conversation.parts import ReplyPart, Text, join_fragments
from keel.conversation.text import BYTES_PER_TOKEN, estimate_tokens, truncate_middle
from keel.conversation.usage import Finish
from keel.history.cut_point import CutPoint, files_touched, find_cut_point, render_carried_state
from keel.history.prompt_cache import is_cache_warm
from keel.history.summary import (
    cached_summary_request,
    standalone_summary_request,
    summary_instruction,
)
from keel.history.tokens import request_tokens, with_estimated_usage
from keel.providers.errors import BadRequestError, ContextOverflowError

_MAX_SUMMARY_ATTEMPTS = 4


async def compact(session: SessionState, step: Step, due: CompactionDue, is_running: bool) -> None:
    history, model = session.history, step.provider.model.name
    summariser = _Summariser(session, step)
    try:
        tail_turns = session.project.settings.compaction.tail_turns
        cut = find_cut_point(history, step.budget, tail_turns, is_running)
        if cut is None and due.reason != "price":  # Space is needed, so summarise recent turns.
            cut = find_cut_point(history, step.budget, 0, is_running)
        if cut is None:
            raise KeelError("There is nothing to compact yet.")
        summary = await summariser.summarise(cut, due)
    except KeelError as error:
        session.log.append(CompactionFailed(str(error), model, tuple(summariser.calls)))
        session.notify(f"The history was not compacted, and is unchanged. {error}")
        return
    except BaseException as error:  # A marker with no outcome would be retried forever.
        reason = "It was cancelled." if isinstance(error, asyncio.CancelledError) else repr(error)
        session.log.append(CompactionFailed(reason, model, tuple(summariser.calls)))
        raise
    branch, files = session.log.branch, session.workspace.files
    touched, skills = _still_in_scope(session, step)
    changed = [path for path, is_changed in files_touched(branch).items() if is_changed]
    compaction = Compaction(
        reason=due.reason,
        summary=truncate_middle(summary, step.budget.summary * BYTES_PER_TOKEN, "…"),
        carried=render_carried_state(branch, history, cut, step.budget, session.project.folder),
        replaced_from=min(visible.entry.position for visible in cut.summarized),
        kept_from=cut.kept_from,
        live=cut.live,
        touched=touched,
        skills=skills,
        files={path: files.digest(Path(path)) for path in changed},
        model=model,
        calls=tuple(summariser.calls),
    )
    session.log.append(compaction)


@dataclass
class _Summariser:
    """Asks the model for a summary. Tools may be listed to reuse the cache, but none is run."""

    session: SessionState
    step: Step
    calls: list[Finish] = field(default_factory=list)

    async def summarise(self, cut: CutPoint, due: CompactionDue) -> str:
        history, budget = self.session.history, self.step.budget
        instruction = summary_instruction(
            budget, due.focus, has_previous=history.compaction is not None
        )
        fits = due.reason != "overflow" and history.tokens + 2 * budget.summary < budget.window
        if fits and is_cache_warm(history, self.step.provider.model, time.time()):
            assert history.last_reply
            session_request = self.session.request_builder.build_request(
                self.session.log.branch, self.step, False, history.last_reply.cache
            )
            with suppress(ContextOverflowError, BadRequestError):
                reply = await self._call_model(cached_summary_request(session_request, instruction))
                # Text that comes with a tool call is usually about the call, and not a summary.
                if not reply.calls or "# Goal" in _reply_text(reply):
                    return _validated_summary(reply)
        tokens = budget.usable
        for tries_left in reversed(range(_MAX_SUMMARY_ATTEMPTS)):
            request = standalone_summary_request(cut, instruction, tokens, self.session.id)
            try:
                return _validated_summary(await self._call_model(request))
            except (ContextOverflowError, BadRequestError):
                if not tries_left:
                    raise
                tokens = request_tokens(request) // 2
        raise AssertionError

    async def _call_model(self, request: ModelRequest) -> Reply:
        request = self.step.with_reply_limit(request, request_tokens(request))

        async def attempt() -> Reply:
            model = self.step.provider.model
            reply = Reply(model.name)
            received: list[ReplyPart] = []
            async with aclosing(self.step.provider.stream(request)) as fragments:
                async for fragment in fragments:
                    if isinstance(fragment, Finish):
                        reply.parts = join_fragments(received)
                        reply.finish = with_estimated_usage(fragment, model, request, reply)
                        self.calls.append(reply.finish)
                    else:
                        received.append(fragment)
            return reply

        return await with_retries(attempt, self.session.id, self.session.emit)


def _validated_summary(reply: Reply) -> str:
    if reply.finish and reply.finish.stop != "done":
        raise KeelError("The summary was cut off.")
    if not (text := _reply_text(reply)):
        raise KeelError("The summary was empty.")
    return text


def _reply_text(reply: Reply) -> str:
    return "\n".join(part.text for part in reply.parts if isinstance(part, Text)).strip()


def _still_in_scope(session: SessionState, step: Step) -> tuple[tuple[str, ...], tuple[str, ...]]:
    """Return the touched files and loaded skills, dropping the oldest until their context fits."""
    registry = session.project.registry
    scope = session.request_builder.scope(session.log.branch, step)
    base_scope = replace(scope, touched=(), skills=())
    recency = {path: rank for rank, path in enumerate(files_touched(session.log.branch))}
    touched = sorted(scope.touched, key=lambda path: recency.get(str(path), len(recency)))
    skills = list(scope.skills)
    limit = _sample_tokens(registry.sample(base_scope)) + step.budget.carried_state
    while _sample_tokens(registry.sample(replace(base_scope, touched=tuple(touched)))) > limit:
        del touched[: max(1, len(touched) // 4)]
    while _sample_tokens(registry.sample(replace(base_scope, skills=tuple(skills)))) > limit:
        del skills[0]
    return tuple(map(str, touched)), tuple(skills)


def _sample_tokens(samples: list[SourceSample]) -> int:
    return sum(estimate_tokens(sample.encoded) for sample in samples)
