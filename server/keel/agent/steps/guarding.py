"""Puts together the rules, folders and approvals under which an agent works in a session."""

from dataclasses import replace
from functools import cache
from pathlib import Path

from keel.agent.definitions.agents import BUILD, PLAN, Agent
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
    return Guard(session.ask, _policy_for(session, agent), approvals_of(session))


def approvals_of(session: Session) -> Approvals:
    return Approvals(session.log.store, session.owner.id, session.project.worktree_folders)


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

    agents = _agents(session, agent)

    def policy_of(rules: Rules, *bases: Path) -> PathPolicy:
        return PathPolicy(
            rules=rules,
            bases=list(dict.fromkeys(bases)),
            folders=folders,
            readable=readable,
            plan_file=session.composer.plan_file,
            read_only=any(bound.read_only for bound in agents),
            plans=agent.name == PLAN.name,
            neighbours=neighbours,
        )

    @cache
    def neighbours(folder: Path) -> tuple[PathPolicy, ...]:
        """Look only at the folders on the way to this one, and never search the tree."""
        return tuple(filter(None, map(policy_in, (folder, *folder.parents))))

    @cache
    def policy_in(folder: Path) -> PathPolicy | None:
        if home.folder.is_relative_to(folder):
            return None  # The project's own rules include this folder's.
        rules, errors = home.folder_rules.of(folder)
        if errors:  # Its denies are unknown.
            session.notice(well_formed(f"Keel leaves the files in {folder} alone. {errors}"))
            raise RefusedError(_say("broken-settings", problem=errors))
        if not rules.tightening:
            return None
        for bound in agents:
            rules = rules.under(bound.name)
        return policy_of(rules, folder, repository_root(folder) or folder)

    root = repository_root(home.folder) or home.folder
    return policy_of(rules_for(session, agent), home.folder, root, *others)


def rules_for(session: Session, agent: Agent) -> Rules:
    """A sub-agent is bound by its own rules, and by those of the agent that called it."""
    general = session.project.permissions
    rules = [general.under(bound.name).then(bound.rules) for bound in _agents(session, agent)]
    return rules[-1].within(rules[0]) if session.parent else rules[0]


def _agents(session: Session, agent: Agent) -> list[Agent]:
    return [session.parent[1], agent] if session.parent else [agent]
