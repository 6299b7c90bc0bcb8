"""Turns what a front end submits into the prompt that is stored."""

import dataclasses
from collections.abc import Callable
from pathlib import Path

from msgspec.structs import replace

from keel.agent.definitions.agents import BUILD
from keel.agent.project import Project
from keel.agent.prompting.attachments import (
    attach_git_diff,
    focus_attachments,
    inline_attachments,
    prepare_images,
)
from keel.agent.prompting.mentions import resolve_mentions
from keel.agent.prompting.submission import ExpandedCommand, Submission
from keel.agent.session_state import SessionState
from keel.agent.steps.permission_setup import build_guard, strip_denied_focus
from keel.conversation.entries import Prompt
from keel.conversation.errors import KeelError
from keel.conversation.parts import Attachment, Media
from keel.prompt_files import PromptFile

_prompt = PromptFile("tools/read")


async def prepare_prompt(
    session: SessionState, submission: Submission
) -> Callable[[Prompt | None], Prompt]:
    """Collect the attachments, and return a function from the previous prompt to the new one."""
    project, text = session.project, submission.text
    tentative = build_base_prompt(project, submission, session.turn_state.prompt)
    with_agent = dataclasses.replace(submission, agent=tentative.agent)
    focus = strip_denied_focus(session, with_agent).focus
    provider = await project.providers.get(tentative.model)
    guard = build_guard(session, project.agents.get(tentative.agent))
    ask, scope = session.ask, session.request_builder.scope(session.log.branch)
    focused = await focus_attachments(focus, project.folder, ask, session.id) if focus else ()
    inline = await inline_attachments(session, submission, guard, provider.model)
    mentions = await resolve_mentions(text, project, scope, guard, provider.model)
    images = await prepare_images(submission.images, provider.model)
    diff = await attach_git_diff(session, guard, provider.model) if submission.git_diff else ()
    for message in mentions.notices:
        session.notify(message)
    snapshot = session.request_builder.context_state(session.log.branch).snapshot

    def deduplicate(item: Attachment | Media) -> Attachment | Media:
        """Replace a mentioned rule file with a pointer if it is already in the instructions."""
        if isinstance(item, Media) or not (item.path and item.label.endswith(".md")):
            return item
        is_in_context = project.rules.is_in_context(Path(item.path), scope, snapshot)
        pointer = _prompt("in-instructions", path=item.label)
        return replace(item, text=pointer, shown=None) if is_in_context else item

    outputs = submission.command.outputs if submission.command else ()
    mentioned, skills = map(deduplicate, mentions.attachments), mentions.skills
    attachments = (*focused, *inline, *mentioned, *diff, *images, *outputs)
    return lambda last: replace(
        build_base_prompt(project, submission, last), attachments=attachments, skills=skills
    )


def build_base_prompt(project: Project, submission: Submission, last: Prompt | None) -> Prompt:
    """Build a prompt without attachments.

    The model is the command's, else the user's choice, else the agent's, else the default.
    """
    last_agent, last_model = _inherited_choices(last)
    session_agent, chosen_model = submission.agent or last_agent, submission.model or last_model
    command = submission.command or ExpandedCommand("")
    agent = project.agents.get(command.agent or session_agent)
    if agent.mode == "subagent":
        raise KeelError(
            f"The agent {agent.name!r} only takes tasks. Ask another agent to hand it the work."
        )
    if last is None and not (chosen_model or agent.model):
        chosen_model = project.providers.last_picked_model()
    model = project.providers.resolve_model_name(command.model or chosen_model or agent.model)
    project.providers.check(model)
    is_override = command.agent or command.model
    return Prompt(
        submission.text,
        agent.name,
        model,
        model_chosen=bool(command.model or chosen_model),
        command=command.typed or None,
        inline=submission.inline,
        comment=submission.comment,
        canned=submission.canned,
        effort=submission.effort or (last.effort if last else None),
        resumes=(project.agents.get(session_agent).name, chosen_model) if is_override else None,
    )


def _inherited_choices(last: Prompt | None) -> tuple[str, str | None]:
    """Return the session's agent, and its model if the user chose one."""
    if last is None:
        return BUILD.name, None
    return last.resumes or (last.agent, last.model if last.model_chosen else None)
