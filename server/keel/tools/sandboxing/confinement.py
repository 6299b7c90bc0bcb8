"""Works out the sandbox's policy and the environment for one command."""

import asyncio
import os
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from pathlib import Path

from keel.conversation.errors import RefusedError
from keel.execution.sandbox.policy import SandboxPolicy
from keel.permissions.sandbox.access import Access
from keel.permissions.sandbox.authorization import Grant
from keel.permissions.sandbox.variables import secret_variables
from keel.prompt_files import PromptFile
from keel.tools.sandboxing.hidden_tracked import marked_index, unmark_abandoned
from keel.tools.sandboxing.masks import Masks
from keel.tools.sandboxing.own_files import is_copy, is_written_by_agent
from keel.tools.sandboxing.package_settings import substitutes
from keel.tools.sandboxing.private_folders import private_folder
from keel.tools.sandboxing.repository import Repository, repositories_at
from keel.tools.sandboxing.restrictions import Restrictions, outermost
from keel.tools.sandboxing.signing import signing_paths
from keel.tools.tool import ToolContext
from keel.workspace.folders import is_within, repository_root

_prompt = PromptFile("sandbox")

MAX_MOUNTS = 2000


@dataclass
class Confined:
    policy: SandboxPolicy
    environment: Mapping[str, str]
    masks: Masks
    withheld_variables: list[str] = field(default_factory=list)
    committing: list[Repository] = field(default_factory=list)
    """The repositories whose `.git` is writable for a commit."""
    writable_indexes: list[Repository] = field(default_factory=list)


async def has_restricted_paths(context: ToolContext) -> bool:
    """Return False if no rule, of the project or of a subfolder, restricts any path."""
    if context.guard.policy.has_path_rules():
        return True
    return any(any(found.by_rule.values()) for found in await _survey_workspace(context))


async def tracks_restricted_files(context: ToolContext) -> bool:
    """True if git tracks a file in the workspace that a rule keeps from being read."""
    if not context.guard.policy.has_path_rules("read"):
        return False
    for found in await _survey_workspace(context):
        restricted = [path for path, restriction in found.by_rule["read"].items() if restriction]
        if (root := repository_root(found.root)) and Repository(root).tracked(restricted):
            return True
    return False


async def confine_full_access(
    context: ToolContext, environment: Mapping[str, str]
) -> Confined | None:
    """Return None if no denied path exists, so that the command needs no sandbox at all."""
    masks, policy = Masks(), context.guard.policy
    surveyed = await _survey_workspace(context)
    for path in policy.denied_places():
        if not any(found.covers(path) for found in surveyed):
            surveyed.append(await context.survey.outside(path, policy))
    for found in surveyed:
        masks.add_rules(found, Access(full=True))
        context.survey.report_limits(found, policy, context.notify)
    if not (masks.denied or masks.read_only):
        return None
    sandbox = SandboxPolicy(
        private_folder(context.home),
        readable=_visible(list(masks.read_only), masks.hidden),
        writable=_visible(list(masks.exempt), masks.hidden),
        hidden=tuple(masks.hidden),
        pinned=tuple(masks.pinned),
        is_open=True,
    )
    repositories = _repositories(context.workspace.checkpoint_roots(context.home))
    return _checked(Confined(sandbox, environment, masks, writable_indexes=repositories))


async def confine(
    context: ToolContext, grant: Grant, environment: Mapping[str, str], is_job: bool
) -> Confined:
    policy, access, private = context.guard.policy, grant.access, private_folder(context.home)
    roots = context.workspace.checkpoint_roots(context.home)
    repositories = _repositories(roots)
    writable = [*roots, *access.write] if grant.mode == "workspace" else []
    readable = [*roots, *policy.readable_folders(), *policy.allowed_outside(), *access.read]
    readable += [*access.write, *(repository.root for repository in repositories)]

    masks = await _masks(context, grant, [p for p in readable if p != context.outputs.folder])
    confined = Confined(SandboxPolicy(private), environment, masks)
    readable += context.survey.toolchains(environment, [*roots, *access.write])
    for repository in repositories:
        masks.protect(repository.root / ".git", repository.root, access)
        readable += filter(Path.is_absolute, repository.settings_files())
        for folder in repository.git_folders:
            is_writable = grant.mode == "workspace" and folder in access.write
            (writable if is_writable else readable).append(folder)
            confined.writable_indexes += [repository] if is_writable else []
    for_git: dict[Path, Path] = {}
    for repository in repositories_at(grant.git_runs_in, roots):
        if is_within(repository.root, [*masks.read_only, *masks.hidden]):
            continue
        confined.committing.append(repository)
        confined.writable_indexes.append(repository)
        writable += repository.git_folders
        masks.read_only -= set(repository.git_folders)
        masks.read_only |= {*repository.fixed_entries(), *repository.fixed_folders()}
        masks.pinned.add(repository.git_folders[0] / "objects")
        signing = await asyncio.to_thread(signing_paths, repository, environment)
        readable += signing.readable
        for_git |= signing.substitutes
    for repository in repositories:
        unmark_abandoned(repository.root)
        if repository.git_folders and repository not in confined.writable_indexes:
            index = marked_index(repository.root, masks.hidden, private)
            for_git |= {repository.git_folders[-1] / "index": index} if index else {}

    confined.withheld_variables = [] if access.secrets else secret_variables(environment)
    kept = {k: v for k, v in environment.items() if k not in confined.withheld_variables}
    if Path(agent := environment.get("SSH_AUTH_SOCK", "")) in readable:
        kept["SSH_AUTH_SOCK"] = agent
    around = (r for r in repositories if context.home.is_relative_to(r.root))
    if own := next(iter(confined.committing or around), None):
        excludes = own.write_excludes(masks.hidden, private)
        kept |= own.environment(kept, excludes)
        readable += [excludes] if excludes else []

    if grant.mode == "workspace":
        writable = [
            p for p in (*writable, *masks.exceptions_in(writable)) if p not in masks.read_only
        ]
    # Making a path readable must not take away the right to change it.
    readable = [path for path in readable if not is_within(path, writable)]
    hidden = outermost([*masks.hidden, *_keel_data(context, readable)])
    confined.environment = kept
    confined.policy = SandboxPolicy(
        private,
        readable=_visible([*map(_real, readable), *masks.read_only], hidden),
        writable=_visible(writable, hidden),
        hidden=tuple(hidden),
        pinned=_visible([p for p in masks.pinned if is_within(p, writable)], hidden),
        links=tuple(path for path in readable if _real(path) != path),
        substitutes=(*substitutes(policy, private, access.secrets), *for_git.items()),
        hosts=access.hosts,
        ports=access.ports,
        publishes_ports=is_job,
    )
    return _checked(confined)


async def _masks(context: ToolContext, grant: Grant, visible: list[Path]) -> Masks:
    masks, policy = Masks(), context.guard.policy
    surveyed = await _survey_workspace(context)
    roots = [found.root for found in surveyed]
    for found in surveyed if grant.mode == "workspace" else ():
        await context.survey.separate_from_caches(found)
    for path in outermost([*visible, *filter(_is_system_path, policy.denied_places())]):
        if os.path.exists(path) and not is_within(path, roots):  # noqa: PTH110
            surveyed.append(await context.survey.outside(path, policy))
    for path in policy.denied_places():
        if is_within(path, visible) and not any(found.covers(path) for found in surveyed):
            surveyed.append(await context.survey.outside(path, policy))
    for found in surveyed:
        masks.add_rules(found, grant.access)
        context.survey.report_limits(found, policy, context.notify)
        # Git has to read a tracked file, or it would see a change that is not there.
        candidates, tracked = found.secrets | found.uncopied, set[Path]()
        for root in {repository_root(path.parent) for path in candidates}:
            tracked |= Repository(root).committed(candidates) if root else set()
        masks.add_secrets(found, grant.access, _known_secrets(context, found, tracked))
        masks.add_protected(found, grant.access, tracked)
    for path in policy.named_protected_paths():
        masks.protect(path, context.home, grant.access)
    # A mount would make a protected path visible that nothing else does.
    masks.read_only = {path for path in masks.read_only if is_within(path, visible)}
    return masks


def _known_secrets(context: ToolContext, found: Restrictions, tracked: set[Path]) -> set[Path]:
    """Return the files with a secret's name that could tell the agent nothing new."""
    untracked, records = found.secrets - tracked, context.changes.records
    known = tracked | {path for path in untracked if is_written_by_agent(path, records)}
    built = (path for path in untracked if not found.rebuildable.isdisjoint(path.parents))
    return known | {p for p in built if context.survey.command_times.made(p) or is_copy(p, known)}


async def _survey_workspace(context: ToolContext) -> list[Restrictions]:
    checkpoints, policy = context.changes.checkpoints, context.guard.policy
    covered = await checkpoints.covered(context.workspace.checkpoint_roots(context.home))
    surveyed = [await context.survey.workspace(root, checkpoints, policy) for root in covered]
    if not is_within(context.home, covered):
        surveyed.append(await context.survey.outside(context.home, policy))
    return surveyed


def _repositories(roots: list[Path]) -> list[Repository]:
    """A repository of dotfiles in the home folder is not the project's."""
    home, found = Path.home().resolve(), dict.fromkeys(map(repository_root, roots))
    return [Repository(root) for root in found if root and not home.is_relative_to(root)]


def _is_system_path(path: Path) -> bool:
    home = Path.home().resolve()
    return not (path.is_relative_to(home) or home.is_relative_to(path))


def _keel_data(context: ToolContext, readable: list[Path]) -> Iterator[Path]:
    """Yield Keel's own files where the sandbox would show them, apart from what is meant to be."""
    shown = [*readable, *context.guard.policy.folders]
    pending = [*context.guard.policy.keel_data, *context.changes.records.store.own_paths()]
    while pending:
        path = pending.pop()
        is_visible = _is_system_path(path) or is_within(path, shown)
        if not is_visible or path in readable or not os.path.lexists(path):
            continue
        if any(inner.is_relative_to(path) for inner in readable):
            pending += path.iterdir()
        else:
            yield path


def _visible(paths: list[Path], hidden: list[Path]) -> tuple[Path, ...]:
    closed = set(hidden)
    return tuple(
        p for p in dict.fromkeys(paths) if p not in closed and closed.isdisjoint(p.parents)
    )


def _real(path: Path) -> Path:
    return Path(os.path.realpath(path))


def _checked(confined: Confined) -> Confined:
    policy = confined.policy
    if len(policy.readable + policy.writable + policy.hidden + policy.pinned) > MAX_MOUNTS:
        raise RefusedError(_prompt("too-many-paths", count=MAX_MOUNTS))
    return confined
