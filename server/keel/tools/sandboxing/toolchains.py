"""Finds the parts of the home folder that commands need: toolchains and their settings."""

import os
import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from pathlib import Path

from keel.workspace.folders import is_within

_TOOLCHAINS = (
    ".pyenv", ".virtualenvs", ".local/share/virtualenvs", ".cache/pypoetry/virtualenvs",
    ".local/share/pypoetry", ".local/share/uv/python", ".local/share/uv/tools", ".local/pipx",
    ".local/share/pipx", ".local/share/hatch", ".local/bin", ".local/lib", ".local/include",
    "miniconda3", "anaconda3", "miniforge3", "mambaforge", "micromamba", ".conda/envs",
    ".pixi/envs", ".nvm", ".volta", ".fnm", ".nodenv", ".local/share/fnm", ".cache/node/corepack",
    ".bun/bin", ".deno/bin", ".rustup", ".cargo/bin", ".cargo/env", "go/bin", "sdk", ".sdkman",
    ".jenv", ".jdks", ".rbenv", ".rvm", ".rubies", ".gem/ruby", ".local/share/gem/ruby", ".ghcup",
    ".opam", ".elan", ".asdf", ".tool-versions", ".local/share/mise", ".local/state/mise",
    ".nix-profile", ".cache/ms-playwright", ".cache/Cypress", ".cache/puppeteer",
)  # fmt: skip
_SETTINGS = (
    ".gitconfig", ".config/git/config", ".config/git/attributes", ".config/pip/pip.conf",
    ".pip/pip.conf", ".config/uv/uv.toml", ".condarc", ".npmrc", ".yarnrc", ".yarnrc.yml",
    ".cargo/config.toml", ".config/go/env", ".config/mise/config.toml", ".m2/settings.xml",
    ".gemrc",
)  # fmt: skip
_CREDENTIAL = re.compile(
    rb"(?i)_auth|token\s*[=:]|password|secret\s*[=:]|authorization|://[^/\s@]*[:_][^/\s@]+@"
)
# These hold a `bin` folder beside data that is none of a command's business.
_MIXED_FOLDERS = frozenset({".local", ".cargo", "go", ".config", ".bun", ".deno", ".docker"})
_TOOLCHAIN_MARKERS = ("pyvenv.cfg", "lib", "libexec", "include")
_HOME_VARIABLES = (
    "VIRTUAL_ENV",
    "CONDA_PREFIX",
    "JAVA_HOME",
    "GOROOT",
    "RUSTUP_HOME",
    "PYENV_ROOT",
)
_FILE_VARIABLES = ("SSL_CERT_FILE", "REQUESTS_CA_BUNDLE", "NODE_EXTRA_CA_CERTS", "CURL_CA_BUNDLE")
_SYSTEM_FOLDERS = [
    Path("/", name) for name in ("usr", "bin", "sbin", "lib", "etc", "opt", "nix", "snap")
]


def toolchain_paths(environment: Mapping[str, str], workspace: Sequence[Path]) -> list[Path]:
    """Return the paths to make readable."""
    home = Path.home()
    named = [
        Path(environment[name])
        for name in (*_HOME_VARIABLES, *_FILE_VARIABLES)
        if name in environment
    ]
    on_path = [Path(entry) for entry in environment.get("PATH", "").split(os.pathsep)]
    candidates = [
        *(home / name for name in _TOOLCHAINS),
        *filter(has_no_credentials, (home / name for name in _SETTINGS)),
        *named,
        *(path for folder in on_path for path in _installation_of(folder, workspace)),
    ]
    paths = []
    for path in candidates:
        # A command could make a path in the workspace a link to anything.
        if not path.is_absolute() or is_within(path, workspace):
            continue
        if os.path.exists(path) and not home.resolve().is_relative_to(path.resolve()):  # noqa: PTH110
            paths.append(path)
    return [p for p in dict.fromkeys(paths) if not is_within(p, _SYSTEM_FOLDERS)]


def has_no_credentials(settings_file: Path) -> bool:
    with suppress(OSError):
        return not _CREDENTIAL.search(settings_file.read_bytes())
    return False


def _installation_of(folder: Path, workspace: Sequence[Path]) -> Iterator[Path]:
    """Yield a folder on PATH, and what its programs need beside them."""
    if not folder.is_absolute() or is_within(folder, [*workspace, *_SYSTEM_FOLDERS]):
        return
    yield from _with_prefix(folder)
    with suppress(OSError), os.scandir(folder) as entries:
        targets = {Path(os.path.realpath(entry)) for entry in entries if entry.is_symlink()}
        for target in targets:
            yield from _with_prefix(target.parent) if target.parent.name == "bin" else [target]


def _with_prefix(folder: Path) -> Iterator[Path]:
    yield folder
    prefix = folder.parent
    is_toolchain = any(os.path.exists(prefix / name) for name in _TOOLCHAIN_MARKERS)  # noqa: PTH110
    if folder.name in ("bin", "shims") and is_toolchain and prefix.name not in _MIXED_FOLDERS:
        yield prefix
