"""Does the work that a `CompactionDue` marker asks for. A bad summary changes nothing."""

import asyncio
import time
from contextlib import aclosing, suppress
from dataclasses import dataclass, field, replace
from pathlib import Path

from keel.agent.session_state import SessionState
from keel.agent.steps.retry import with_retries
from keel.agent.steps.step import Step
from keel.context.registry import SourceSample
from keel.conversation.entries import Compaction, CompactionDue, CompactionFailed, Reply
from keel.conversation.errors import KeelError
from keel.conversation.events import Notice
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

_SMALLER_TRIES = 4


async def compact(session: SessionState, step: Step, due: CompactionDue, is_running: bool) -> None:
    view, model = session.history, step.provider.model.name
    summariser = _Summariser(session, step)
    try:
        cut = find_cut_point(
            view, step.budget, session.project.settings.compaction.tail_turns, is_running
        )
        if cut is None and due.reason != "price":  # All is recent, but room was asked for.
            cut = find_cut_point(view, step.budget, 0, is_running)
        if cut is None:
            raise KeelError("There is nothing to compact yet.")
        summary = await summariser.summary_of(cut, due)
    except KeelError as error:
        session.log.append(CompactionFailed(str(error), model, tuple(summariser.calls)))
        session.emit(
            Notice(session.id, f"The history was not compacted, and is unchanged. {error}")
        )
        return
    except BaseException as error:  # Left open, the marker would be tried again for ever.
        reason = "It was cancelled." if isinstance(error, asyncio.CancelledError) else repr(error)
        session.log.append(CompactionFailed(reason, model, tuple(summariser.calls)))
        raise
    branch, files = session.log.branch, session.workspace.files
    touched, skills = _still_in_scope(session, step)
    changed = [path for path, is_changed in files_touched(branch).items() if is_changed]
    compaction = Compaction(
        reason=due.reason,
        summary=truncate_middle(summary, step.budget.summary * BYTES_PER_TOKEN, "…"),
        carried=render_carried_state(branch, view, cut, step.budget, session.project.folder),
        replaced_from=min(held.entry.position for held in cut.summarized),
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
    """A hidden agent. It runs no tool, whatever it is offered for the sake of the cache."""

    session: SessionState
    step: Step
    calls: list[Finish] = field(default_factory=list)

    async def summary_of(self, cut: CutPoint, due: CompactionDue) -> str:
        view, budget = self.session.history, self.step.budget
        asked = summary_instruction(budget, due.focus, has_previous=view.compaction is not None)
        fits = due.reason != "overflow" and view.tokens + 2 * budget.summary < budget.window
        if fits and is_cache_warm(view, self.step.provider.model, time.time()):
            assert view.last_reply
            own = self.session.request_builder.build_request(
                self.session.log.branch, self.step, False, view.last_reply.cache
            )
            with suppress(ContextOverflowError, BadRequestError):
                reply = await self._ask(cached_summary_request(own, asked))
                # Beside a call, text is mostly a word about the call.
                if not reply.calls or "# Goal" in _text_of(reply):
                    return _checked(reply)
        tokens = budget.usable
        for tries_left in reversed(range(_SMALLER_TRIES)):
            request = standalone_summary_request(cut, asked, tokens, self.session.id)
            try:
                return _checked(await self._ask(request))
            except (ContextOverflowError, BadRequestError):
                if not tries_left:
                    raise
                tokens = request_tokens(request) // 2
        raise AssertionError

    async def _ask(self, request: ModelRequest) -> Reply:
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


def _checked(reply: Reply) -> str:
    if reply.finish and reply.finish.stop != "done":
        raise KeelError("The summary was cut off.")
    if not (text := _text_of(reply)):
        raise KeelError("The summary was empty.")
    return text


def _text_of(reply: Reply) -> str:
    return "\n".join(part.text for part in reply.parts if isinstance(part, Text)).strip()


def _still_in_scope(session: SessionState, step: Step) -> tuple[tuple[str, ...], tuple[str, ...]]:
    """The touched files and loaded skills, less the oldest if their texts take too much room."""
    registry, scope = (
        session.project.registry,
        session.request_builder.scope(session.log.branch, step),
    )
    bare = replace(scope, touched=(), skills=())
    recency = {path: rank for rank, path in enumerate(files_touched(session.log.branch))}
    touched = sorted(scope.touched, key=lambda path: recency.get(str(path), len(recency)))
    skills = list(scope.skills)
    most = _tokens(registry.sample(bare)) + step.budget.carried_state
    while _tokens(registry.sample(replace(bare, touched=tuple(touched)))) > most:
        del touched[: max(1, len(touched) // 4)]
    while _tokens(registry.sample(replace(bare, skills=tuple(skills)))) > most:
        del skills[0]
    return tuple(map(str, touched)), tuple(skills)


def _tokens(samples: list[SourceSample]) -> int:
    return sum(estimate_tokens(sample.encoded) for sample in samples)
