"""Disarms a repository that a command has made, since git runs its settings outside the sandbox."""

import os
import re
import stat
from collections.abc import Collection, Iterator
from itertools import count
from pathlib import Path

from keel.workspace.folders import is_within
from keel.workspace.git import GitError, common_git_folder, git_folder, query_git

_HARMLESS_SETTING = re.compile(
    r"core\.(?:repositoryformatversion|filemode|bare|logallrefupdates|ignorecase|symlinks"
    r"|precomposeunicode|autocrlf|sparsecheckout(?:cone)?)|user\.\w+|init\.defaultbranch"
    r"|extensions\.(?:objectformat|refstorage|worktreeconfig)|commit\.gpgsign"
    r"|remote\..+\.(?:url|fetch|tagopt|mirror|promisor|partialclonefilter)"
    r"|branch\..+\.(?:remote|merge|rebase)|submodule\.(?:.+\.)?(?:url|active)"
)
_REMOTE_HELPER = re.compile(r"[\w+.-]+::")


def disarm(new: Collection[Path], known: Collection[Path]) -> list[Path]:
    """Disable what could run a program in the `new` repositories, and return what was renamed."""
    renamed: list[Path] = []
    for root in sorted(new):
        entry = root / ".git"
        if _is_real_folder(entry):
            try:
                for folder in _git_folders(entry):
                    renamed += _disarm_folder(folder, root)
            except (OSError, GitError):
                renamed.append(_disable(entry))
        elif os.path.lexists(entry) and not _leads_to_protected_folder(root, new, known):
            renamed.append(_disable(entry))
    return renamed


def _leads_to_protected_folder(root: Path, new: Collection[Path], known: Collection[Path]) -> bool:
    """True for a submodule or a worktree. Any other git folder would stay open to commands."""
    tops = [other / ".git" for other in new] + [common_git_folder(o).resolve() for o in known]
    folders = (folder for top in tops if _is_real_folder(top) for folder in _git_folders(top))
    return not (root / ".git").is_symlink() and git_folder(root).resolve() in folders


def _git_folders(top: Path) -> Iterator[Path]:
    """Yield a git folder, and those of its submodules and worktrees."""
    yield top
    pending = [top / "modules", top / "worktrees"]
    while pending:
        if _is_real_folder(folder := pending.pop()):
            if os.path.lexists(folder / "HEAD"):
                yield from _git_folders(folder)
            else:
                pending += folder.iterdir()


def _disarm_folder(folder: Path, root: Path) -> Iterator[Path]:
    folder.chmod(folder.stat().st_mode | stat.S_IRWXU)
    hooks, common = folder / "hooks", folder / "commondir"
    if os.path.lexists(common) and not (
        folder.parent.name == "worktrees"
        and not common.is_symlink()
        and common.is_file()
        and common.read_bytes() == b"../..\n"
    ):
        yield _disable(common)
    for link in filter(Path.is_symlink, [hooks, folder / "modules", folder / "worktrees"]):
        yield _disable(link)
    if hooks.is_dir():  # No hook has a dot in its name.
        yield from (_disable(hook) for hook in sorted(hooks.iterdir()) if "." not in hook.name)
    for config in filter(os.path.lexists, [folder / "config", folder / "config.worktree"]):
        settings = _read_settings(config) if config.is_file() else []
        kept = [(key, value) for key, value in settings if _is_harmless(key, value, folder, root)]
        if kept != settings or config.is_symlink():
            yield _disable(config)
            with config.open("xb") as file:
                file.writelines(_format_setting(*setting) for setting in kept)


def _read_settings(config: Path) -> list[tuple[str, str]]:
    listed = query_git(Path(config.anchor), "config", "-f", str(config), "--no-includes", "-lz")
    entries = (entry.partition("\n") for entry in os.fsdecode(listed).split("\0") if entry)
    return [(key, value if has_value else "true") for key, has_value, value in entries]


def _is_harmless(key: str, value: str, folder: Path, root: Path) -> bool:
    if key == "core.worktree":  # A submodule has it.
        return is_within((folder / value).resolve(), [root])
    return bool(_HARMLESS_SETTING.fullmatch(key)) and not _REMOTE_HELPER.match(value)


def _format_setting(key: str, value: str) -> bytes:
    def quoted(text: str) -> str:
        return '"' + re.sub(r'["\\]', r"\\\g<0>", text).replace("\n", r"\n") + '"'

    section, *subsection, name = key.split(".")
    header = f"{section} {quoted('.'.join(subsection))}" if subsection else section
    return os.fsencode(f"[{header}]\n\t{name} = {quoted(value)}\n")


def _disable(path: Path) -> Path:
    names = (path.with_name(f"{path.name}.disabled{number or ''}") for number in count())
    path.parent.chmod(path.parent.stat().st_mode | stat.S_IRWXU)
    return path.rename(next(name for name in names if not os.path.lexists(name)))


def _is_real_folder(path: Path) -> bool:
    return path.is_dir() and not path.is_symlink()
