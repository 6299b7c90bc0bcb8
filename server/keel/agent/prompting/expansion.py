"""Turns `/name arguments` into the prompt that it stands for."""

from dataclasses import replace

from keel.agent.prompting.intake import bare_prompt
from keel.agent.prompting.submission import Command, Submission
from keel.agent.prompting.template_syntax import fill, invocation_in
from keel.agent.session import Session
from keel.agent.steps.step import step_for
from keel.agent.steps.tool_context import tool_context
from keel.conversation.errors import KeelError
from keel.conversation.markdown import fence_for
from keel.conversation.parts import Attachment
from keel.conversation.text import well_formed
from keel.tools.bash import BASH, Bash
from keel.tools.pipeline import Invocation
from keel.wording import Wording

_say = Wording("commands")


async def with_command_expanded(session: Session, given: Submission) -> Submission:
    """Any other text, an unknown `/word` too, stays as it is."""
    project, typed = session.project, well_formed(given.text)
    if not (invocation := invocation_in(typed)):
        return given
    name, arguments = invocation
    templates = project.templates.by_name(session.composer.scope(session.log.branch))
    if not (template := templates.get(name)):
        return given
    if template.problem:
        raise KeelError(str(template.problem))
    filled = fill(template.text, arguments)
    if not (text := filled.text):
        raise KeelError(f"/{name} comes to an empty prompt. Give it arguments, or a template.")
    agent = template.agent
    if agent and project.agents.named(agent).mode == "subagent":
        text, agent = _say("hand-over", agent=agent, text=text), None
    command = Command(typed.strip(), agent, template.model)
    # Joining a running turn would put the rest of that turn under this agent and model.
    delivery = "queue" if agent or template.model else given.delivery
    expanded = replace(given, text=text, delivery=delivery, command=command)
    outputs = await _outputs(session, expanded, name, filled.snippets)
    return replace(expanded, command=replace(command, outputs=outputs))


async def _outputs(
    session: Session, given: Submission, name: str, snippets: tuple[str, ...]
) -> tuple[Attachment, ...]:
    """They are attached, so that an `@name` in them is not taken for a mention."""
    if not snippets:
        return ()
    project, prompt = session.project, bare_prompt(session.project, given, session.progress.prompt)
    agent, provider = project.agents.named(prompt.agent), await project.providers.get(prompt.model)
    step = step_for(agent, provider, project, session.view, session.workspace.editor)
    context = tool_context(session, step, len(snippets))
    outputs = []
    for number, snippet in enumerate(snippets, 1):
        output = await session.pipeline.run(Invocation(BASH, Bash(snippet), context))
        text = output.text.rstrip()
        if output.status == "refused":
            raise KeelError(
                f"/{name} was not sent, because a shell snippet in it was not allowed. "
                f"Approve or permit: {'; '.join(snippets)}"
            )
        if output.status != "done":
            raise KeelError(f"/{name} was not sent, because a shell snippet failed: {text}")
        said = _say("output", number=number, command=snippet, text=text, fence=fence_for(text))
        outputs.append(Attachment(f"output {number}", well_formed(said)))
    return tuple(outputs)
