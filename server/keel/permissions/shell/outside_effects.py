"""Recognises the commands that act outside the workspace, where undo cannot follow them."""

import re
from collections.abc import Collection
from pathlib import Path

from keel.permissions.shell.analysis import CommandAnalysis, CommandPart

_ACTS_ELSEWHERE = re.compile(
    r"""(?: git\ (?:push|tag|config|branch\ -\w|remote\ (?:add|remove|rm|set-url)|worktree)
      | git\ stash\ (?:drop|clear)
      | (?:npm|pnpm|yarn|bun|cargo|poetry|uv|gem)\ (?:publish|push) | twine\ upload
      | (?:\S*python\S*\ -m\ |uv\ )?(?:pipx?|pip3|npm|pnpm|yarn|bun|gem|cargo|go|brew|apt|apt-get)
        \ (?:install|uninstall|add|remove)
      | curl | wget | ssh | scp | rsync | sudo | gh | glab | aws | gcloud | az | kubectl | helm
      | terraform | docker | podman | psql | mysql | mongosh | redis-cli | systemctl | crontab
    )(?:\ |$)""",
    re.VERBOSE,
)


def reaches_outside(analysis: CommandAnalysis, folders: Collection[Path]) -> bool:
    """False only means that nothing in the command's text says so."""
    return any(_part_reaches_outside(part, folders) for part in analysis.parts)


def _part_reaches_outside(part: CommandPart, folders: Collection[Path]) -> bool:
    if part.read_only:
        return False
    written = (path.resolve() for path in part.writes if not path.is_relative_to("/dev"))
    if not all(any(map(path.is_relative_to, folders)) for path in written):
        return True
    return any(map(_ACTS_ELSEWHERE.match, (part.text, *part.aliases)))
