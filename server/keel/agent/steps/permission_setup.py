"""Combines the rules, folders and approvals that apply to an agent in a session."""

from dataclasses import replace
from functools import cache
from pathlib import Path

from keel.agent.definitions.agents import BUILD, PLAN, Agent
from keel.agent.prompting.submission import EditorFocus, Submission
from keel.agent.session_state import SessionState
from keel.conversation.errors import RefusedError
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


def strip_denied_focus(session: SessionState, submission: Submission) -> Submission:
    """Remove the selection and diagnostics of a file that a rule denies reading."""
    if not (focus := submission.focus) or not (focus.selection or focus.diagnostics):
        return submission
    last = session.turn_state.prompt
    agent = session.project.agents.get(submission.agent or (last.agent if last else BUILD.name))
    try:
        _policy_for(session, agent).check_read(focus.path)
    except RefusedError:
        message = f"No text of {focus.path} is attached: a permission rule denies reading it."
        session.notify(message)
        return replace(submission, focus=EditorFocus(focus.path))
    return submission


def _policy_for(session: SessionState, agent: Agent) -> PathPolicy:
    """Build the path policy for one step. It does not follow later changes to the settings."""
    project, folders = session.project, session.workspace.allowed_folders(session.project.folder)
    other_folders = [folder for folder in folders if folder != project.folder]

    def readable() -> list[Path]:
        scope = session.request_builder.scope(session.log.branch)
        return [
            session.outputs.folder,
            session.owner.outputs.folder,
            *project.registry.readable(scope),
        ]

    agents = _agent_chain(session, agent)

    def make_policy(rules: PermissionRules, *bases: Path) -> PathPolicy:
        return PathPolicy(
            rules=rules,
            bases=list(dict.fromkeys(bases)),
            folders=folders,
            readable=readable,
            plan_file=session.request_builder.plan_file,
            read_only=any(member.read_only for member in agents),
            can_write_plan=agent.name == PLAN.name,
            nested_policies=nested_policies,
            keel_data=session.keel_data,
            named_protected_paths=project.scripts_run_outside,
            scratch=project.scratch_folder,
        )

    @cache
    def nested_policies(folder: Path) -> tuple[PathPolicy, ...]:
        """Return the policies of this folder and its ancestors, without searching the tree."""
        return tuple(filter(None, map(folder_policy, (folder, *folder.parents))))

    @cache
    def folder_policy(folder: Path) -> PathPolicy | None:
        if project.folder.is_relative_to(folder):
            return None  # The project's own rules include this folder's.
        rules, errors = project.folder_permissions.for_folder(folder)
        if errors:  # The folder's deny rules are unknown, so nothing in it is allowed.
            session.notify_once(f"Keel leaves the files in {folder} alone. {errors}")
            raise RefusedError(_prompt("broken-settings", problem=errors))
        if not rules.tightening:
            return None
        for member in agents:
            rules = rules.for_agent(member.name)
        return make_policy(rules, folder, repository_root(folder) or folder)

    root = repository_root(project.folder) or project.folder
    return make_policy(rules_for(session, agent), project.folder, root, *other_folders)


def rules_for(session: SessionState, agent: Agent) -> PermissionRules:
    """Return the agent's rules. A sub-agent is also limited by its parent agent's rules."""
    project_rules = session.project.permissions
    rules = [
        project_rules.for_agent(member.name).followed_by(member.rules)
        for member in _agent_chain(session, agent)
    ]
    return rules[-1].limited_by(rules[0]) if session.parent else rules[0]


def _agent_chain(session: SessionState, agent: Agent) -> list[Agent]:
    return [session.parent[1], agent] if session.parent else [agent]
