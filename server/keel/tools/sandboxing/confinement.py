"""Works out the sandbox's policy and the environment for one command."""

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
from keel.tools.sandboxing.git_access import GitAccess
from keel.tools.sandboxing.masks import Masks
from keel.tools.sandboxing.own_files import is_copy, is_written_by_agent
from keel.tools.sandboxing.package_settings import substitutes
from keel.tools.sandboxing.private_folders import private_folder
from keel.tools.sandboxing.repository import Repository
from keel.tools.sandboxing.restrictions import Restrictions, outermost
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
    git = GitAccess(repositories, masks, private)
    await git.prepare(grant, roots, environment)
    readable += [*context.survey.toolchains(environment, [*roots, *access.write]), *git.readable]
    writable += git.writable

    withheld = [] if access.secrets else secret_variables(environment)
    kept = {name: value for name, value in environment.items() if name not in withheld}
    if Path(agent := environment.get("SSH_AUTH_SOCK", "")) in readable:
        kept["SSH_AUTH_SOCK"] = agent
    if own := git.main_repository(context.home):
        excludes = own.write_excludes(masks.hidden, private)
        kept |= own.environment(kept, excludes)
        readable += [excludes] if excludes else []

    if grant.mode == "workspace":
        writable += masks.exceptions_in(writable)
        writable = [path for path in writable if path not in masks.read_only]
    # Making a path readable must not take away the right to change it.
    readable = [path for path in dict.fromkeys(readable) if not is_within(path, writable)]
    real_paths = {path: Path(os.path.realpath(path)) for path in readable}
    hidden = outermost([*masks.hidden, *_keel_data(context, readable)])
    sandbox = SandboxPolicy(
        private,
        readable=_visible([*real_paths.values(), *masks.read_only], hidden),
        writable=_visible(writable, hidden),
        hidden=tuple(hidden),
        pinned=_visible([path for path in masks.pinned if is_within(path, writable)], hidden),
        links=tuple(path for path, real in real_paths.items() if real != path),
        substitutes=(*substitutes(policy, private, access.secrets), *git.substitutes.items()),
        hosts=access.hosts,
        ports=access.ports,
        publishes_ports=is_job,
    )
    return _checked(Confined(sandbox, kept, masks, withheld, git.committing, git.writable_indexes))


async def _masks(context: ToolContext, grant: Grant, visible: list[Path]) -> Masks:
    masks, policy = Masks(), context.guard.policy
    surveyed = await _survey_workspace(context)
    roots = [found.root for found in surveyed]
    for found in surveyed if grant.mode == "workspace" else ():
        await context.survey.separate_from_caches(found)
    home = Path.home().resolve()
    in_system = (path for path in policy.denied_places() if _is_system_path(path, home))
    for path in outermost([*visible, *in_system]):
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


def _is_system_path(path: Path, home: Path) -> bool:
    return not (is_within(path, [home]) or is_within(home, [path]))


def _keel_data(context: ToolContext, readable: list[Path]) -> Iterator[Path]:
    """Yield Keel's own files where the sandbox would show them, apart from what is meant to be."""
    home, shown = Path.home().resolve(), [*readable, *context.guard.policy.folders]
    pending = [*context.guard.policy.keel_data, *context.changes.records.store.own_paths()]
    while pending:
        path = pending.pop()
        is_visible = _is_system_path(path, home) or is_within(path, shown)
        if not is_visible or path in readable or not os.path.lexists(path):
            continue
        if any(is_within(inner, [path]) for inner in readable):
            pending += path.iterdir()
        else:
            yield path


def _visible(paths: list[Path], hidden: list[Path]) -> tuple[Path, ...]:
    closed = set(hidden)
    return tuple(
        p for p in dict.fromkeys(paths) if p not in closed and closed.isdisjoint(p.parents)
    )


def _checked(confined: Confined) -> Confined:
    policy = confined.policy
    if len(policy.readable + policy.writable + policy.hidden + policy.pinned) > MAX_MOUNTS:
        raise RefusedError(_prompt("too-many-paths", count=MAX_MOUNTS))
    return confined
