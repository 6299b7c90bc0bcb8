"""Removes from a project's settings whatever the user has not trusted yet."""

import hashlib
import json
import os
import re
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

import bracex

from keel.config.findings import TrustItem
from keel.config.jsonc import KeyPath
from keel.config.layer import (
    DROPPED,
    SettingsLayer,
    child_items,
    format_key_path,
    read_settings_text,
    strings_in,
    without_dropped,
)
from keel.config.opencode import objects_with_permissions
from keel.config.placeholders import PLACEHOLDER
from keel.config.ruleset import Ruleset, make_ruleset
from keel.config.sandbox import LISTS, PATH_LISTS
from keel.config.trust import TrustStore

_LEAVES_THE_PROJECT = r"^[~/]|\.\.|[:\\]"
_AGENT_FOLDERS = (".keel", ".opencode", ".claude", ".agents", ".github")
_HIDDEN = "[hidden]"


class TrustFilter:
    def __init__(
        self, layer: SettingsLayer, root: Path, trust: TrustStore, is_sandbox_on: bool
    ) -> None:
        self._layer, self._root, self._trust = layer, root, trust
        # A setting that is not listed needs trust. `*` is any name, or any item of a list.
        self._harmless: dict[KeyPath, Callable[[Any], bool]] = {
            ("effort",): _is_literal,
            ("hover",): _is_literal,
            ("rules", "nearest_only"): _is_literal,
            ("tool_output", "max_lines"): _is_literal,
            ("tool_output", "max_bytes"): _is_literal,
            ("tool_output", "shell_max_bytes"): _is_literal,
            ("compaction", "*"): _is_literal,
            ("system",): self._is_project_text,
            ("agent", "*", "prompt"): self._is_project_text,
            ("agent", "*", "description"): self._is_project_text,
            ("agent", "*", "mode"): _is_literal,
            ("agent", "*", "steps"): _is_literal,
            ("agent", "*", "disable"): lambda value: value is True,
            ("mcp", "*"): lambda server: server == {"enabled": False},
            ("memory",): lambda value: value is False,
            ("titles",): lambda value: value is False,
            ("instructions", "*"): _is_project_glob,
            ("skills", "paths", "*"): self._is_project_path,
            ("references", "*"): self._is_project_reference,
            # Turning it back on would run commands that the user expects to be asked about.
            ("sandbox", "enabled"): lambda value: value is True and is_sandbox_on,
            **{("sandbox", name, "*"): lambda _: False for name in LISTS},
        }

    def apply(self) -> list[Ruleset]:
        """Filter the layer, and return the `permission` values that may only tighten."""
        owners = objects_with_permissions(self._layer.data)
        permissions = [without_dropped(owner.pop("permission", DROPPED)) for _, owner in owners]
        self._filter(self._layer.data, ())
        tightening: list[Ruleset] = []
        exceptions: list[Ruleset] = []
        for (keys, owner), rules in zip(owners, permissions, strict=True):
            if rules is DROPPED:
                continue
            loosens = any(action not in ("ask", "deny") for action in strings_in(rules))
            if loosens and self._check_trust(rules, (*keys, "permission")):
                owner["permission"] = rules
                if keys:
                    ruleset = make_ruleset(self._layer, keys, assume_strictest_actions(rules))
                    exceptions.append(replace(ruleset, is_exception=True))
            else:
                tightening.append(make_ruleset(self._layer, keys, assume_strictest_actions(rules)))
        has_general_rules = any(ruleset.agent is None for ruleset in tightening)
        return [*tightening, *exceptions] if has_general_rules else tightening

    def _filter(self, parent: Any, keys: KeyPath) -> None:
        for key, value in child_items(parent):
            key_path = (*keys, key)
            patterns = [pattern for pattern in self._harmless if _starts_with(pattern, key_path)]
            if any(len(pattern) > len(key_path) for pattern in patterns):
                self._filter(value, key_path)
            elif (rest := without_dropped(value)) is not DROPPED:
                harmless = any(self._harmless[pattern](rest) for pattern in patterns)
                parent[key] = value if harmless or self._check_trust(rest, key_path) else DROPPED

    def _check_trust(self, value: Any, keys: KeyPath) -> bool:
        path = self._layer.path
        origin = path.relative_to(self._root).as_posix() if path else "The editor's `keel` section"
        item = TrustItem(origin, self._describe(value, keys))
        if self._trust.is_trusted(item):
            return True
        self._layer.report(keys, f"This waits for your trust: it {item.what}", claim=item)
        return False

    def _describe(self, value: Any, keys: KeyPath) -> str:
        masked = redact_secrets(value, keys)
        if isinstance(keys[-1], int):
            description = f"adds {quote_value(masked)} to {format_key_path(keys[:-1])}"
        else:
            description = f"sets {format_key_path(keys)} to {quote_value(masked)}"
        if keys[0] == "provider":
            description += "; an address there receives your code and your key for that provider"
        hidden_values = [] if masked == value else [quote_value(value)]
        for kind, name in _placeholders(value):
            if kind == "env":
                description += f"; reads the variable {quote_value(name)}"
                continue
            description += f"; reads {quote_value(str(path := self._resolve_and_watch(name)))}"
            if path.is_relative_to(self._root):  # The project can change it as it can the setting.
                with suppress(OSError):
                    hidden_values.append(read_settings_text(path))
        for name in _paths_in(value, keys):
            if (path := self._resolve_and_watch(name)) != self._layer.resolve_path(name):
                description += f"; leads to {quote_value(str(path))}"
        if hidden_values:
            fingerprint = hashlib.sha256(ascii(hidden_values).encode()).hexdigest()[:24]
            description += f" (fingerprint {fingerprint})"
        return description

    def _resolve_and_watch(self, name: str) -> Path:
        path = self._layer.resolve_path(name)
        self._layer.watched.append(path)  # A link can be pointed elsewhere.
        return Path(os.path.realpath(path))

    def _is_project_text(self, value: Any) -> bool:
        used = _placeholders(value)
        return all(kind == "file" and self._is_project_document(name) for kind, name in used)

    def _is_project_document(self, name: str) -> bool:
        """True for a .md or .txt file in the project that is not hidden, as secrets are."""
        path = self._resolve_and_watch(name)
        if not path.is_relative_to(self._root) or path.suffix not in (".md", ".txt"):
            return False
        parts = path.relative_to(self._root).parts
        return all(part in _AGENT_FOLDERS or not part.startswith(".") for part in parts)

    def _is_project_path(self, name: str) -> bool:
        return _is_literal(name) and self._resolve_and_watch(name).is_relative_to(self._root)

    def _is_project_reference(self, fields: Any) -> bool:
        local = fields.keys() <= {"path", "description", "hidden"} and fields.get("path")
        if not (local and _is_literal(fields) and self._is_project_path(fields["path"])):
            return False
        # A bare repository would be cloned, and can borrow the objects of any other.
        return not (self._resolve_and_watch(fields["path"]) / "objects").exists()


def _is_project_glob(entry: str) -> bool:
    """True if a glob stays in the project. Its matches are checked again when they are read."""
    try:
        forms = [entry, *bracex.expand(entry, keep_escapes=True)]
    except (bracex.ExpansionLimitException, RecursionError):
        return False
    return not any(re.search(_LEAVES_THE_PROJECT, form) for form in forms)


def _starts_with(pattern: KeyPath, keys: KeyPath) -> bool:
    return all(expected in ("*", key) for expected, key in zip(pattern, keys, strict=False))


def _placeholders(value: Any) -> list[tuple[str, str]]:
    return [match for text in strings_in(value) for match in PLACEHOLDER.findall(text)]


def _is_literal(value: Any) -> bool:
    return not _placeholders(value)


def assume_strictest_actions(rules: Any) -> Any:
    """Replace each action that is still a placeholder with "deny"."""
    if isinstance(rules, dict):
        return {name: assume_strictest_actions(value) for name, value in rules.items()}
    return rules if _is_literal(rules) else "deny"


def _paths_in(value: Any, keys: KeyPath) -> list[str]:
    if keys[0] == "references" and value.get("path"):
        return [value["path"]]
    is_sandbox_path = keys[0] == "sandbox" and keys[1] in PATH_LISTS
    return [value] if is_sandbox_path or keys[:2] == ("skills", "paths") else []


def redact_secrets(value: Any, keys: KeyPath) -> Any:
    """Mask API keys, the values of headers and variables, and URL passwords and queries."""
    if isinstance(value, dict):
        return {key: redact_secrets(child, (*keys, key)) for key, child in value.items()}
    if isinstance(value, list):
        return [redact_secrets(child, keys) for child in value]
    is_rule = keys[0] == "permission" or (keys[0] == "agent" and keys[2:3] == ("permission",))
    is_program = keys[0] == "mcp" and keys[2:] == ("command",)
    if not isinstance(value, str) or is_rule or is_program or PLACEHOLDER.fullmatch(value):
        return value
    is_private = keys[-2:-1] in (("headers",), ("environment",))
    if is_private or re.search("(?i)key|token|secret|password", str(keys[-1])):
        return _HIDDEN
    if re.fullmatch(r"[\w+]+://\S+", value):
        return re.sub(r"(?<=://)[^/?#\\]+(?=@)|(?<=\?).+", _HIDDEN, value)
    return value


def quote_value(value: Any) -> str:
    """Quote a value as JSON, so that nothing in it can start a new line or be invisible."""
    text = json.dumps(value, ensure_ascii=False)
    return "".join(char if char.isprintable() else ascii(char)[1:-1] for char in text)
