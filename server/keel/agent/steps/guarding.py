"""Puts together the rules, folders and approvals under which an agent works in a session."""

from dataclasses import replace
from functools import cache
from pathlib import Path

from keel.agent.definitions.agents import BUILD, PLAN, Agent
from keel.agent.project import Project
from keel.agent.prompting.submission import Focus, Submission
from keel.agent.session import Session
from keel.conversation.errors import RefusedError
from keel.conversation.events import Notice
from keel.conversation.text import well_formed
from keel.permissions.guard import Guard
from keel.permissions.paths import PathPolicy
from keel.permissions.rules import Rules
from keel.store.approvals import Approvals
from keel.wording import Wording
from keel.workspace.folders import repository_root

_say = Wording("permissions")


def guard_for(session: Session, agent: Agent) -> Guard:
    return Guard(session.workspace.editor.ask, _policy_for(session, agent), approvals_of(session))


def approvals_of(session: Session) -> Approvals:
    return Approvals(session.log.store, session.owner.id, session.project.folder)


def without_denied(session: Session, given: Submission) -> Submission:
    """Of a file that may not be read, only the name goes with a prompt."""
    if not (focus := given.focus) or not (focus.selection or focus.problems):
        return given
    last = session.progress.prompt
    agent = session.project.agents.named(given.agent or (last.agent if last else BUILD.name))
    try:
        _policy_for(session, agent).read(focus.path)
    except RefusedError:
        message = f"No text of {focus.path} is attached: a permission rule denies reading it."
        session.emit(Notice(session.id, well_formed(message)))
        return replace(given, focus=Focus(focus.path))
    return given


def _policy_for(session: Session, agent: Agent) -> PathPolicy:
    """Good for one step: it does not follow later changes to the settings."""
    home, folders = session.project, session.workspace.reach(session.project.folder)
    others = [folder for folder in folders if folder != home.folder]

    def readable() -> list[Path]:
        scope = session.composer.scope(session.log.branch)
        return [
            session.outputs.folder,
            session.owner.outputs.folder,
            *home.registry.readable(scope),
        ]

    agents = [session.parent[1], agent] if session.parent else [agent]

    def rules_of(project: Project) -> Rules:
        """A sub-agent is bound by its own rules, and by those of the agent that called it."""
        each = [project.permissions.under(it.name).then(it.rules) for it in agents]
        return each[-1].within(each[0]) if session.parent else each[0]

    def policy_of(project: Project, *bases: Path) -> PathPolicy:
        root = repository_root(project.folder) or project.folder
        return PathPolicy(
            rules=rules_of(project),
            bases=list(dict.fromkeys([project.folder, root, *bases])),
            folders=folders,
            readable=readable,
            plan_file=session.composer.plan_file,
            read_only=any(each.read_only for each in agents),
            plans=agent.name == PLAN.name,
            neighbours=lambda path: [neighbour(f) for f in others if path.is_relative_to(f)],
        )

    @cache
    def neighbour(folder: Path) -> PathPolicy:
        project = Project(folder)
        project.refresh()
        if project.problem:  # Its denies are unknown.
            raise RefusedError(_say("broken-settings", problem=project.problem))
        return policy_of(project)

    return policy_of(home, *others)
