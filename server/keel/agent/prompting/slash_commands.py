"""Turns `/name arguments` into the prompt that it stands for."""

from dataclasses import replace

from keel.agent.prompting.prompt_builder import build_base_prompt
from keel.agent.prompting.submission import ExpandedCommand, Submission
from keel.agent.prompting.template_syntax import fill_template, parse_slash_command
from keel.agent.session_state import SessionState
from keel.agent.steps.step import build_step
from keel.agent.steps.tool_context import build_tool_context
from keel.conversation.errors import KeelError
from keel.conversation.markdown import fence_for
from keel.conversation.parts import Attachment
from keel.prompt_files import PromptFile
from keel.tools.bash import BASH, Bash
from keel.tools.pipeline import Invocation

_prompt = PromptFile("commands")


async def expand_slash_command(session: SessionState, submission: Submission) -> Submission:
    """Expand a known slash command. Other text, even an unknown `/word`, is left unchanged."""
    project, typed = session.project, submission.text
    if not (invocation := parse_slash_command(typed)):
        return submission
    name, arguments = invocation
    templates = project.templates.by_name(session.request_builder.scope(session.log.branch))
    if not (template := templates.get(name)):
        return submission
    if template.problem:
        raise KeelError(str(template.problem))
    filled = fill_template(template.text, arguments)
    if not (text := filled.text):
        raise KeelError(f"/{name} expands to an empty prompt. Give it arguments, or a template.")
    agent = template.agent
    if agent and project.agents.get(agent).mode == "subagent":
        text, agent = _prompt("hand-over", agent=agent, text=text), None
    command = ExpandedCommand(typed.strip(), agent, template.model)
    # Joining a running turn would put the rest of that turn under this agent and model.
    delivery = "queue" if agent or template.model else submission.delivery
    expanded = replace(submission, text=text, delivery=delivery, command=command)
    outputs = await _run_snippets(session, expanded, name, filled.snippets)
    return replace(expanded, command=replace(command, outputs=outputs))


async def _run_snippets(
    session: SessionState, submission: Submission, name: str, snippets: tuple[str, ...]
) -> tuple[Attachment, ...]:
    """Return the snippets' outputs as attachments, so that an `@name` in them is no mention."""
    if not snippets:
        return ()
    project = session.project
    prompt = build_base_prompt(project, submission, session.turn_state.prompt)
    agent, provider = project.agents.get(prompt.agent), await project.providers.get(prompt.model)
    step = build_step(agent, provider, project, session.history, session.workspace.editor)
    # What the snippets change belongs to the prompt that is about to be logged.
    context = replace(
        build_tool_context(session, step, len(snippets)), turn=len(session.log.entries)
    )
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
        body = _prompt("output", number=number, command=snippet, text=text, fence=fence_for(text))
        outputs.append(Attachment(f"output {number}", body))
    return tuple(outputs)
