"""Finds the parts of the home folder that commands need: toolchains and their settings."""

import os
import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from itertools import product
from pathlib import Path

from keel.permissions.sandbox.links import resolve_trusted
from keel.permissions.sensitive_files import is_secret_file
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
LINE_BASED_SETTINGS = (
    ".config/pip/pip.conf", ".pip/pip.conf", ".config/uv/uv.toml", ".condarc", ".npmrc", ".yarnrc",
    ".yarnrc.yml", ".cargo/config.toml", ".config/go/env", ".gemrc",
)  # fmt: skip
_SETTINGS = (
    *LINE_BASED_SETTINGS, ".gitconfig", ".config/git/config", ".config/git/attributes",
    ".config/mise/config.toml", ".m2/settings.xml",
)  # fmt: skip
_INTERPRETER_FOLDER = re.compile(rb"(?m)^home\s*=\s*(/[^\0\r\n]*)")
_MAX_VENV_SETTINGS_BYTES = 4096
CREDENTIAL = re.compile(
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
        *(
            path
            for folder in _interpreter_folders(workspace)
            for path in _python(folder, workspace)
        ),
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
        return not CREDENTIAL.search(settings_file.read_bytes())
    return False


def _interpreter_folders(workspace: Sequence[Path]) -> Iterator[Path]:
    """Yield the folders in which the workspace's virtual environments expect their Python."""
    for root, pattern in product(workspace, ("*/pyvenv.cfg", "*/.venv/pyvenv.cfg")):
        with suppress(OSError):
            for path in filter(Path.is_file, root.glob(pattern)):
                with path.open("rb") as file:
                    names = _INTERPRETER_FOLDER.findall(file.read(_MAX_VENV_SETTINGS_BYTES))
                yield from (Path(os.fsdecode(name.strip())) for name in names)


def _python(folder: Path, workspace: Sequence[Path]) -> list[Path]:
    """Return the parts of a Python installation. A command may have named any other folder."""
    if ".." in folder.parts or os.path.islink(folder):  # noqa: PTH114 - never raises
        return []
    with suppress(OSError):
        real = resolve_trusted(folder, workspace)
        if not real or real.name != "bin" or is_within(real, [*workspace, *_SYSTEM_FOLDERS]):
            return []
        prefix = real.parent
        is_private = Path.home().resolve().is_relative_to(prefix) or is_secret_file(real)
        if not is_private and any(real.glob("python*")) and any(prefix.glob("lib/python*/os.py")):
            return [folder.parent / name for name in ("bin", "lib", "lib64", "include", "ssl")]
    return []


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
