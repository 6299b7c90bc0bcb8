"""Turns what a front end submits into the prompt that is stored."""

import dataclasses
from collections.abc import Callable
from pathlib import Path

from msgspec.structs import replace

from keel.agent.definitions.agents import BUILD
from keel.agent.project import Project
from keel.agent.prompting.chat_attachments import attach_git_diff, prepare_images
from keel.agent.prompting.focus import focus_attachments
from keel.agent.prompting.inline import inline_attachments
from keel.agent.prompting.mentions import resolve_mentions
from keel.agent.prompting.submission import ExpandedCommand, Submission
from keel.agent.session_state import SessionState
from keel.agent.steps.permission_setup import build_guard, strip_denied_focus
from keel.conversation.entries import Prompt
from keel.conversation.errors import KeelError
from keel.conversation.events import Notice
from keel.conversation.parts import Attachment, Media
from keel.conversation.text import sanitize_unicode
from keel.prompt_files import PromptFile

_prompt = PromptFile("tools/read")


async def prepare_prompt(
    session: SessionState, given: Submission
) -> Callable[[Prompt | None], Prompt]:
    """The result takes the prompt before, from which agent and model are kept."""
    project, text = session.project, sanitize_unicode(given.text)
    likely = build_base_prompt(project, given, session.turn_state.prompt)
    focus = strip_denied_focus(session, dataclasses.replace(given, agent=likely.agent)).focus
    provider = await project.providers.get(likely.model)
    guard = build_guard(session, project.agents.get(likely.agent))
    ask, scope = session.ask, session.request_builder.scope(session.log.branch)
    focused = await focus_attachments(focus, project.folder, ask, session.id) if focus else ()
    around = await inline_attachments(session, given, guard, provider.model)
    named = await resolve_mentions(text, project, scope, guard, provider.model)
    images = await prepare_images(given.images, provider.model)
    diff = await attach_git_diff(session, guard, provider.model) if given.git_diff else ()
    for message in named.notices:
        session.emit(Notice(session.id, message))
    snapshot = session.request_builder.context_state(session.log.branch).snapshot

    def once(each: Attachment | Media) -> Attachment | Media:
        """A rule file that is named comes as instructions anyway."""
        if isinstance(each, Media) or not (each.path and each.label.endswith(".md")):
            return each
        is_given = project.rules.is_in_context(Path(each.path), scope, snapshot)
        pointer = _prompt("in-instructions", path=each.label)
        return replace(each, text=pointer, shown=None) if is_given else each

    outputs = given.command.outputs if given.command else ()
    attachments = (*focused, *around, *map(once, named.attachments), *diff, *images, *outputs)
    return lambda last: replace(
        build_base_prompt(project, given, last), attachments=attachments, skills=named.skills
    )


def build_base_prompt(project: Project, given: Submission, last: Prompt | None) -> Prompt:
    """The model is the command's, else the user's choice, else the agent's, else the default."""
    kept_agent, kept_model = _kept_from(last)
    usual, chosen = given.agent or kept_agent, given.model or kept_model
    command = given.command or ExpandedCommand("")
    agent = project.agents.get(command.agent or usual)
    if agent.mode == "subagent":
        raise KeelError(
            f"The agent {agent.name!r} only takes tasks. Ask another agent to hand it the work."
        )
    if last is None and not (chosen or agent.model):
        chosen = project.providers.last_picked_model()
    model = project.providers.resolve_model_name(command.model or chosen or agent.model)
    project.providers.check(model)
    is_detour = command.agent or command.model
    return Prompt(
        sanitize_unicode(given.text),
        agent.name,
        model,
        model_chosen=bool(command.model or chosen),
        command=command.typed or None,
        inline=given.inline,
        comment=given.comment,
        canned=given.canned,
        effort=given.effort or (last.effort if last else None),
        resumes=(project.agents.get(usual).name, chosen) if is_detour else None,
    )


def _kept_from(last: Prompt | None) -> tuple[str, str | None]:
    """The session's agent, and the model that the user chose for it."""
    if last is None:
        return BUILD.name, None
    return last.resumes or (last.agent, last.model if last.model_chosen else None)
