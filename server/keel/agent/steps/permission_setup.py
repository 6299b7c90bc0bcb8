"""Puts together the rules, folders and approvals under which an agent works in a session."""

from dataclasses import replace
from functools import cache
from pathlib import Path

from keel.agent.definitions.agents import BUILD, PLAN, Agent
from keel.agent.prompting.submission import EditorFocus, Submission
from keel.agent.session_state import SessionState
from keel.conversation.errors import RefusedError
from keel.conversation.events import Notice
from keel.conversation.text import sanitize_unicode
from keel.permissions.guard import PermissionGuard
from keel.permissions.paths import PathPolicy
from keel.permissions.rules import PermissionRules
from keel.prompt_files import PromptFile
from keel.store.approvals import ApprovalStore
from keel.workspace.folders import repository_root

_prompt = PromptFile("permissions")


def build_guard(session: SessionState, agent: Agent) -> PermissionGuard:
    return PermissionGuard(session.ask, _policy_for(session, agent), session_approvals(session))


def session_approvals(session: SessionState) -> ApprovalStore:
    return ApprovalStore(session.log.store, session.owner.id, session.project.worktree_folders)


def strip_denied_focus(session: SessionState, given: Submission) -> Submission:
    """Of a file that may not be read, only the name goes with a prompt."""
    if not (focus := given.focus) or not (focus.selection or focus.diagnostics):
        return given
    last = session.turn_state.prompt
    agent = session.project.agents.get(given.agent or (last.agent if last else BUILD.name))
    try:
        _policy_for(session, agent).check_read(focus.path)
    except RefusedError:
        message = f"No text of {focus.path} is attached: a permission rule denies reading it."
        session.emit(Notice(session.id, sanitize_unicode(message)))
        return replace(given, focus=EditorFocus(focus.path))
    return given


def _policy_for(session: SessionState, agent: Agent) -> PathPolicy:
    """Good for one step: it does not follow later changes to the settings."""
    home, folders = session.project, session.workspace.allowed_folders(session.project.folder)
    others = [folder for folder in folders if folder != home.folder]

    def readable() -> list[Path]:
        scope = session.request_builder.scope(session.log.branch)
        return [
            session.outputs.folder,
            session.owner.outputs.folder,
            *home.registry.readable(scope),
        ]

    agents = _agents(session, agent)

    def policy_of(rules: PermissionRules, *bases: Path) -> PathPolicy:
        return PathPolicy(
            rules=rules,
            bases=list(dict.fromkeys(bases)),
            folders=folders,
            readable=readable,
            plan_file=session.request_builder.plan_file,
            read_only=any(bound.read_only for bound in agents),
            can_write_plan=agent.name == PLAN.name,
            nested_policies=neighbours,
        )

    @cache
    def neighbours(folder: Path) -> tuple[PathPolicy, ...]:
        """Look only at the folders on the way to this one, and never search the tree."""
        return tuple(filter(None, map(policy_in, (folder, *folder.parents))))

    @cache
    def policy_in(folder: Path) -> PathPolicy | None:
        if home.folder.is_relative_to(folder):
            return None  # The project's own rules include this folder's.
        rules, errors = home.folder_permissions.for_folder(folder)
        if errors:  # Its denies are unknown.
            session.notify_once(
                sanitize_unicode(f"Keel leaves the files in {folder} alone. {errors}")
            )
            raise RefusedError(_prompt("broken-settings", problem=errors))
        if not rules.tightening:
            return None
        for bound in agents:
            rules = rules.for_agent(bound.name)
        return policy_of(rules, folder, repository_root(folder) or folder)

    root = repository_root(home.folder) or home.folder
    return policy_of(rules_for(session, agent), home.folder, root, *others)


def rules_for(session: SessionState, agent: Agent) -> PermissionRules:
    """A sub-agent is bound by its own rules, and by those of the agent that called it."""
    general = session.project.permissions
    rules = [
        general.for_agent(bound.name).followed_by(bound.rules) for bound in _agents(session, agent)
    ]
    return rules[-1].limited_by(rules[0]) if session.parent else rules[0]


def _agents(session: SessionState, agent: Agent) -> list[Agent]:
    return [session.parent[1], agent] if session.parent else [agent]
