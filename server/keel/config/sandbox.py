"""Translates, checks and merges the `sandbox` setting."""

import os
import re
from collections.abc import Callable

from keel.config.layer import DROPPED, Json, SettingsLayer, child_items
from keel.config.placeholders import PLACEHOLDER

PATH_LISTS = ("read", "write")
LISTS = (*PATH_LISTS, "hosts", "ports")
_HOST = re.compile(r"\*|(?:\*\.)?[\w-]+(?:\.[\w-]+)*", re.ASCII)
_LOOPBACK = re.compile(r"(?:localhost|127(?:\.\d+){3}|0\.0\.0\.0|\[?::1\]?)(?::\d+)?")


def expand_sandbox_switch(layer: SettingsLayer) -> None:
    """Read `"sandbox": false` as `{"enabled": false}`, and `true` likewise."""
    if isinstance(enabled := layer.data.get("sandbox"), bool):
        layer.data["sandbox"] = {"enabled": enabled}


def validate_sandbox(layer: SettingsLayer) -> None:
    """Report and drop the hosts and paths that would not mean what they seem to."""
    _validate_list(layer, "hosts", _host_problem)
    for name in PATH_LISTS:
        _validate_list(layer, name, _path_problem)


def normalize_sandbox(layer: SettingsLayer) -> None:
    sandbox = layer.data.get("sandbox", {})
    for name in PATH_LISTS:
        if paths := sandbox.get(name):
            # Links are resolved for each command, when it is known which ones can be trusted.
            paths[:] = [os.path.normpath(layer.resolve_path(path)) for path in paths]
    if hosts := sandbox.get("hosts"):
        hosts[:] = [host.lower() for host in hosts]


def merge_sandbox(layers: list[SettingsLayer]) -> Json:
    """Add up the lists. The last layer that sets `enabled` decides it."""
    merged: Json = {}
    for layer in layers:
        for name, value in layer.data.get("sandbox", {}).items():
            is_list = name in LISTS
            merged[name] = (
                list(dict.fromkeys([*merged.get(name, ()), *value])) if is_list else value
            )
    return merged


def _validate_list(
    layer: SettingsLayer, name: str, find_problem: Callable[[str], str | None]
) -> None:
    sandbox = layer.data.get("sandbox")
    entries = sandbox.get(name, []) if isinstance(sandbox, dict) else []
    for index, entry in child_items(entries):
        is_pending = PLACEHOLDER.search(entry) and not layer.placeholders_expanded
        if not is_pending and (problem := find_problem(entry)):
            layer.reject(("sandbox", name, index), problem)
            entries[index] = DROPPED


def _host_problem(host: str) -> str | None:
    if _LOOPBACK.fullmatch(host.lower()):
        return "is your own machine, whose ports belong in `sandbox.ports`"
    if _HOST.fullmatch(host):
        return None
    return "must be a host such as `example.com` or `*.example.com`, with no scheme, port or path"


def _path_problem(path: str) -> str | None:
    if path.strip() and "*" not in path:
        return None
    return "must name a file or a folder, with no wildcard; a folder covers everything in it"
