"""Turns what a front end submits into the prompt that is stored."""

from collections.abc import Callable
from pathlib import Path

from msgspec.structs import replace

from keel.agent.agents import BUILD
from keel.agent.guarding import guard_for
from keel.agent.mentions import mentioned_in
from keel.agent.session import Session
from keel.agent.submission import Focus, Submission, attachments_of
from keel.agent.trusting import ask_for_trust
from keel.conversation.entries import Prompt
from keel.conversation.events import Notice
from keel.conversation.parts import Attachment, Media
from keel.conversation.text import well_formed
from keel.wording import Wording

_say = Wording("tools/read")


async def get_ready(session: Session, focus: Focus | None) -> None:
    """Brings the settings and sources up to date, and says once what in them is not used."""
    project, file = session.project, focus.path if focus else None
    findings = await ask_for_trust(session.composer, session.log.branch, file, project.declined)
    if project.problem:
        raise project.problem
    # A shadowed file is how these formats are meant to work, and the context document shows it.
    new = [each for each in findings if each not in project.noticed and each.state != "shadowed"]
    project.noticed.update(new)
    if new:
        session.emit(Notice(session.id, "\n".join(map(str, new))))


async def prompt_maker(session: Session, given: Submission) -> Callable[[Prompt | None], Prompt]:
    """The result takes the prompt before, from which agent and model are kept."""
    project, text = session.project, well_formed(given.text)

    def bare_prompt(last: Prompt | None) -> Prompt:
        chosen = given.model or (last.model if last and last.model_chosen else None)
        model = project.providers.choose(chosen)
        project.providers.check(model)
        agent = project.agents.named(given.agent or (last.agent if last else BUILD.name))
        return Prompt(text, agent.name, model, model_chosen=bool(chosen))

    likely = bare_prompt(session.progress.prompt)
    provider = await project.providers.get(likely.model)
    guard = guard_for(session, project.agents.named(likely.agent))
    editor, scope = session.workspace.editor, session.composer.scope(session.log.branch)
    focused = await attachments_of(given.focus, project.folder, editor) if given.focus else ()
    named = await mentioned_in(text, project, scope, guard, provider.model)
    for message in named.notices:
        session.emit(Notice(session.id, message))
    snapshot = session.composer.told(session.log.branch).snapshot

    def once(each: Attachment | Media) -> Attachment | Media:
        """A rule file that is named comes as instructions anyway."""
        if isinstance(each, Media) or not (each.path and each.label.endswith(".md")):
            return each
        is_given = project.rules.is_given(Path(each.path), scope, snapshot)
        return replace(each, text=_say("in-instructions", path=each.label)) if is_given else each

    attachments = (*focused, *map(once, named.attachments))
    return lambda last: replace(bare_prompt(last), attachments=attachments, skills=named.skills)
