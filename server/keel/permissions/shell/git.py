"""Proves that a git command only reads, and that what it prints comes from no secret file."""

import os
import re
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from keel.permissions.shell.git_programs import repository_runs_programs
from keel.permissions.shell.options import ParsedOptions, parse_options
from keel.permissions.shell.program_call import ProgramCall, require, resolve_argument
from keel.permissions.shell.searches import MATCH_OPTIONS

# These choose the commits and files, so they are passed on when git is asked for the names.
_SELECTING = (
    "-# -nSG= -i --max-count= --skip= --since= --until= --after= --before= --author= --grep= --all"
    " --branches --tags --remotes --first-parent --merges --no-merges --reverse --follow --cached"
    " --staged --merge-base --diff-filter= --no-renames --find-renames"
)
_SUMMARIES = "-s --stat --shortstat --numstat --name-only --name-status --summary --no-patch"
_PATCHES = "-p -u -U --patch --unified --check --word-diff"
_HISTORY = (
    f"{_SELECTING} {_SUMMARIES} {_PATCHES} -bwz -U? --stat? --unified? --word-diff? --oneline"
    " --graph --decorate? --no-decorate --format? --pretty? --date= --abbrev-commit --color?"
    " --no-color --no-ext-diff --exit-code --quiet --ignore-all-space"
)
_REFS = "--list --contains? --merged? --no-merged? --sort= --format= --color? --no-color"
_LISTINGS = {
    "blame": "-elsw -L= --porcelain --line-porcelain --date=",
    "branch": f"{_REFS} -arv --all --remotes --verbose --show-current",
    "check-ignore": "-qv",
    "describe": "--all --always --long --tags --abbrev?",
    "ls-files": "-cdimosz --cached --deleted --ignored --modified --others --exclude-standard",
    "ls-tree": "-dlrtz --name-only",
    "merge-base": "--all --is-ancestor",
    "remote": "-v --verbose",
    "rev-list": f"{_SELECTING} --count --left-right",
    "rev-parse": "-q --abbrev-ref? --short? --verify --show-toplevel --show-prefix --git-dir"
    " --is-inside-work-tree --symbolic-full-name",
    "shortlog": "-ens --all --no-merges",
    "status": "-bsz -u? --short --branch --porcelain? --untracked-files? --ignored?",
    "tag": f"{_REFS} -l -n?",
}
_OTHERS = ("diff", "log", "show", "grep", "stash", "worktree", "reflog")
_GLOBAL_WITH_VALUE = ("-C", "-c", "--git-dir", "--work-tree", "--namespace", "--config-env")
_WORKTREES = ".git/worktrees"
_STATUS = re.compile(r"([ACDMRTUX]+\d*)?")
_FILE_AT_REVISION = re.compile(r"[\w./~^@-]*:([^:/][^:]*)")


def prove_git_read_only(call: ProgramCall) -> list[Path]:
    leading = parse_options(call.arguments, "-P -C= --no-pager --no-optional-locks", in_order=True)
    require(leading.operands and call.glob_matches.isdisjoint(leading.operands[:1]))
    for name in leading.values("-C"):
        require(name not in call.glob_matches)
        call = replace(call, folder=resolve_argument(call.folder, name))
    root = _checkout_root(call.folder)
    require(root == _checkout_root(call.start))
    subcommand, *arguments = leading.operands
    require(subcommand in _LISTINGS or subcommand in _OTHERS)
    require(
        not repository_runs_programs(
            root, lambda at, words: _run_git(replace(call, folder=at), words)
        )
    )
    # Checking a signature runs gpg.
    require(not any("%G" in word or "signature" in word for word in arguments if "%" in word))
    if subcommand in ("diff", "log", "show"):
        return [
            call.folder,
            *_history_reads(call, root, subcommand, parse_options(arguments, _HISTORY)),
        ]
    if subcommand == "grep":
        return [call.folder, *_grep_reads(call, parse_options(arguments, f"{MATCH_OPTIONS} -EL"))]
    if [subcommand, *arguments] in (["stash", "list"], ["worktree", "list"], ["reflog"]):
        return [call.folder]
    require(subcommand in _LISTINGS)
    parsed = parse_options(arguments, _LISTINGS[subcommand])
    if subcommand in ("branch", "tag", "remote"):  # Given a name, these make or change it.
        require(not parsed.operands or parsed.has("-l --list --contains --merged --no-merged"))
        return [call.folder]
    named = call.paths if subcommand == "blame" else call.existing_paths
    return [call.folder, *named(parsed.operands)]


def without_global_options(arguments: Sequence[str]) -> Sequence[str]:
    start = 0
    while start < len(arguments) and arguments[start].startswith("-"):
        start += 2 if arguments[start] in _GLOBAL_WITH_VALUE else 1
    return arguments[start:]


def _checkout_root(folder: Path) -> Path:
    """Return the checkout's root. A bare or nested repository may bring its own config."""
    real = Path(os.path.realpath(folder))
    above = [real, *real.parents]
    require(not any(os.path.lexists(parent / "HEAD") for parent in above))
    roots = [parent for parent in above if os.path.lexists(parent / ".git")]
    is_worktree = len(roots) > 1 and _linked_git_folder(roots[0]).parent == roots[1] / _WORKTREES
    outer_roots = roots[2:] if is_worktree else roots[1:]
    require(roots and outer_roots in ([], [Path.home()]))
    return roots[0]


def _linked_git_folder(root: Path) -> Path:
    """Return the folder that a worktree's `.git` file points to."""
    link = root / ".git"
    text = link.read_text(errors="replace") if link.is_file() else ""
    return Path(os.path.realpath(root / text.removeprefix("gitdir: ").strip()))


def _history_reads(
    call: ProgramCall, root: Path, subcommand: str, parsed: ParsedOptions
) -> list[Path]:
    revisions = parsed.operands[: parsed.separator]
    named = call.existing_paths(parsed.operands)
    if subcommand == "show" and any(":" in operand for operand in revisions):
        return named + [_file_at_revision(call, root, operand) for operand in parsed.operands]
    patch = parsed.has(_PATCHES) or (subcommand != "log" and not parsed.has(_SUMMARIES))
    if patch or subcommand == "show":
        _require_commits(call, revisions)
    if not patch:
        return named
    # The same command, printing names in place of text. A renamed file is listed under both.
    listing = [subcommand, "--name-status", "-z", "--no-relative", "--format="]
    paths = [] if parsed.separator is None else ["--", *parsed.operands[parsed.separator :]]
    printed = _run_git(call, [*listing, *parsed.as_arguments(_SELECTING), *revisions, *paths])
    _record_indirect_reads(call, root, printed)
    return named


def _file_at_revision(call: ProgramCall, root: Path, operand: str) -> Path:
    match = _FILE_AT_REVISION.fullmatch(operand)
    name = match[1] if match else ""
    require(name)
    return Path(os.path.normpath((call.folder if name.startswith(("./", "../")) else root) / name))


def _require_commits(call: ProgramCall, revisions: list[str]) -> None:
    """Require revisions to be commits. An id could name a blob or tree, whose path is unknown."""
    require(not any(":" in operand or "\n" in operand for operand in revisions))
    ends = [
        end.lstrip("^") for operand in revisions for end in re.split(r"\.{2,3}", operand) if end
    ]
    if ends:
        queries = "".join(f"{end}^{{}}\n" for end in ends)
        kinds = _run_git(call, ["cat-file", "--batch-check=%(objecttype)"], queries).splitlines()
        require(all(kind == "commit" or kind.endswith(" missing") for kind in kinds))


def _grep_reads(call: ProgramCall, parsed: ParsedOptions) -> list[Path]:
    skip = 0 if parsed.has("-e") else 1
    # Before `--`, what is not a file is a revision, with files that the index does not list.
    unsure = parsed.operands[skip : parsed.separator]
    require(
        not unsure or (parsed.separator is None and len(call.existing_paths(unsure)) == len(unsure))
    )
    require(parsed.separator != 0 or not skip)
    require(call.glob_matches.isdisjoint(parsed.operands[:skip]))
    paths = parsed.operands[skip:]
    _record_indirect_reads(call, call.folder, _run_git(call, ["ls-files", "-z", "--", *paths]))
    require(not any(operand.startswith(":") for operand in paths))
    return call.paths(paths)


def _record_indirect_reads(call: ProgramCall, folder: Path, listing: str) -> None:
    names = {name.strip("\n") for name in listing.split("\0")}
    # `--name-status` puts a letter, and for a rename a score, before each name.
    call.indirect_reads.extend(
        folder / name for name in sorted(names) if not _STATUS.fullmatch(name)
    )
    call.require_no_secret()


def _run_git(call: ProgramCall, arguments: list[str], stdin: str = "") -> str:
    quiet = ["--no-optional-locks", "-c", "core.fsmonitor=false", "-c", "log.showSignature=false"]
    return call.disk.run_listing(["git", *quiet, *arguments], call.folder, stdin)
