"""Proves that a search, which may go through whole folders, meets no secret file."""

import os
import re
from fnmatch import fnmatchcase
from pathlib import Path

from keel.permissions.shell.disk_probe import is_folder
from keel.permissions.shell.options import ParsedOptions, parse_options
from keel.permissions.shell.program_call import ProgramCall, require

MATCH_OPTIONS = (
    "-achHiIlnoqvwFP -ABCem= --count --files-with-matches --files-without-match --fixed-strings"
    " --ignore-case --invert-match --line-number --only-matching --quiet --word-regexp --color?"
    " --after-context= --before-context= --context= --max-count="
)
_GREP = (
    f"{MATCH_OPTIONS} -bELrRsx -# --recursive --extended-regexp --include= --exclude= "
    "--exclude-dir="
)
_RIPGREP_FILTERS = (
    "-u -gtTd= --glob= --iglob= --type= --type-not= --hidden --no-ignore --max-depth="
)
_RIPGREP = (
    f"{MATCH_OPTIONS} {_RIPGREP_FILTERS} -NsSUx -Mr= --color= --column --files --heading "
    "--json --sort="
    " --max-columns= --multiline --no-filename --no-heading --no-messages --smart-case --vimgrep"
)


def prove_grep_read_only(call: ProgramCall) -> list[Path]:
    parsed = parse_options(call.arguments, _GREP)
    _require_fixed_pattern(call, parsed)
    files = call.files(parsed, skip=0 if parsed.has("-e") else 1)
    if not parsed.has("-r -R --recursive"):
        return files
    pattern_operands = 0 if parsed.has("-e") else 1
    if len(parsed.operands) <= pattern_operands:
        files.append(call.folder)
    # Only globs that `fnmatch` reads as grep does may narrow the walk.
    skipped = [glob for glob in parsed.values("--exclude-dir") if _is_plain(glob)]
    wanted = parsed.values("--include")
    if not wanted or parsed.has("--exclude") or not all(map(_is_plain, wanted)):
        wanted = ["*"]
    for root in files:
        real = Path(os.path.realpath(root))
        for entry in call.disk.walk_files(real, lambda name: _matches(name, skipped)):
            require(not (entry.is_symlink() and parsed.has("-R")))
            if _matches(entry.name, wanted):
                call.indirect_reads.append(Path(entry.path))
    call.require_no_secret()
    return files


def prove_ripgrep_read_only(call: ProgramCall) -> list[Path]:
    parsed = parse_options(call.arguments, _RIPGREP)
    if parsed.has("--files"):
        return call.paths(parsed.operands or ["."])
    names = parsed.operands[0 if parsed.has("-e") else 1 :]
    files = call.paths(names) if names else [call.folder]
    _require_fixed_pattern(call, parsed)
    folders = [name for name in names if is_folder(call.folder / name)]
    # Through a link, a folder such as `.ssh` goes by another name.
    require(not any((call.folder / name).is_symlink() for name in folders))
    if folders or not names:
        # Ignore files can both hide and reveal, so only ripgrep knows what it would search.
        filters = parsed.as_arguments(_RIPGREP_FILTERS)
        listing = ["rg", "--files", "--null", *filters, "--", *folders]
        listed = filter(None, call.disk.run_listing(listing, call.folder).split("\0"))
        call.indirect_reads.extend(call.folder / name for name in listed)
        call.require_no_secret()
    return files


def _require_fixed_pattern(call: ProgramCall, parsed: ParsedOptions) -> None:
    """Reject a glob as the pattern, since the locale decides which of its matches comes first."""
    skip = 0 if parsed.has("-e") else 1
    values = [value for _, value in parsed.options]
    require(call.glob_matches.isdisjoint([*parsed.operands[:skip], *values]))


def _is_plain(glob: str) -> bool:
    return bool(re.fullmatch(r"[\w.*-]+", glob))


def _matches(name: str, globs: list[str]) -> bool:
    return any(fnmatchcase(name, glob) for glob in globs)
