"""Turns what a front end submits into the prompt that is stored."""

import dataclasses
from collections.abc import Callable
from pathlib import Path

from msgspec.structs import replace

from keel.agent.definitions.agents import BUILD
from keel.agent.project import Project
from keel.agent.prompting.chat_attachments import git_diff, images_for
from keel.agent.prompting.focus import attachments_of
from keel.agent.prompting.inline import inline_attachments
from keel.agent.prompting.mentions import mentioned_in
from keel.agent.prompting.submission import Command, Submission
from keel.agent.session import Session
from keel.agent.steps.guarding import guard_for, without_denied
from keel.conversation.entries import Prompt
from keel.conversation.errors import KeelError
from keel.conversation.events import Notice
from keel.conversation.parts import Attachment, Media
from keel.conversation.text import well_formed
from keel.wording import Wording

_say = Wording("tools/read")


async def prompt_maker(session: Session, given: Submission) -> Callable[[Prompt | None], Prompt]:
    """The result takes the prompt before, from which agent and model are kept."""
    project, text = session.project, well_formed(given.text)
    likely = bare_prompt(project, given, session.progress.prompt)
    focus = without_denied(session, dataclasses.replace(given, agent=likely.agent)).focus
    provider = await project.providers.get(likely.model)
    guard = guard_for(session, project.agents.named(likely.agent))
    ask, scope = session.ask, session.composer.scope(session.log.branch)
    focused = await attachments_of(focus, project.folder, ask, session.id) if focus else ()
    around = await inline_attachments(session, given, guard, provider.model)
    named = await mentioned_in(text, project, scope, guard, provider.model)
    images = await images_for(given.images, provider.model)
    diff = await git_diff(session, guard, provider.model) if given.git_diff else ()
    for message in named.notices:
        session.emit(Notice(session.id, message))
    snapshot = session.composer.told(session.log.branch).snapshot

    def once(each: Attachment | Media) -> Attachment | Media:
        """A rule file that is named comes as instructions anyway."""
        if isinstance(each, Media) or not (each.path and each.label.endswith(".md")):
            return each
        is_given = project.rules.is_given(Path(each.path), scope, snapshot)
        pointer = _say("in-instructions", path=each.label)
        return replace(each, text=pointer, shown=None) if is_given else each

    outputs = given.command.outputs if given.command else ()
    attachments = (*focused, *around, *map(once, named.attachments), *diff, *images, *outputs)
    return lambda last: replace(
        bare_prompt(project, given, last), attachments=attachments, skills=named.skills
    )


def bare_prompt(project: Project, given: Submission, last: Prompt | None) -> Prompt:
    """The model is the command's, else the user's choice, else the agent's, else the default."""
    kept_agent, kept_model = _kept_from(last)
    usual, chosen = given.agent or kept_agent, given.model or kept_model
    command = given.command or Command("")
    agent = project.agents.named(command.agent or usual)
    if agent.mode == "subagent":
        raise KeelError(
            f"The agent {agent.name!r} only takes tasks. Ask another agent to hand it the work."
        )
    if last is None and not (chosen or agent.model):
        chosen = project.providers.picked()
    model = project.providers.choose(command.model or chosen or agent.model)
    project.providers.check(model)
    is_detour = command.agent or command.model
    return Prompt(
        well_formed(given.text),
        agent.name,
        model,
        model_chosen=bool(command.model or chosen),
        command=command.typed or None,
        inline=given.inline,
        comment=given.comment,
        canned=given.canned,
        effort=given.effort or (last.effort if last else None),
        resumes=(project.agents.named(usual).name, chosen) if is_detour else None,
    )


def _kept_from(last: Prompt | None) -> tuple[str, str | None]:
    """The session's agent, and the model that the user chose for it."""
    if last is None:
        return BUILD.name, None
    return last.resumes or (last.agent, last.model if last.model_chosen else None)
