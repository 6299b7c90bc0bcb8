"""Leaves out of a project's settings whatever waits for the user's trust."""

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
from keel.config.trust import TrustStore
from keel.conversation.text import sanitize_unicode

_LEAVES_THE_PROJECT = r"^[~/]|\.\.|[:\\]"
_AGENT_FOLDERS = (".keel", ".opencode", ".claude", ".agents", ".github")
_HIDDEN = "[hidden]"


class TrustFilter:
    def __init__(self, layer: SettingsLayer, root: Path, trust: TrustStore) -> None:
        self._layer, self._root, self._trust = layer, root, trust
        # A setting that is not listed needs trust. `*` is any name, or any item of a list.
        self._harmless: dict[KeyPath, Callable[[Any], bool]] = {
            ("effort",): _literal,
            ("hover",): _literal,
            ("rules", "nearest_only"): _literal,
            ("tool_output", "max_lines"): _literal,
            ("tool_output", "max_bytes"): _literal,
            ("tool_output", "shell_max_bytes"): _literal,
            ("compaction", "*"): _literal,
            ("system",): self._own_text,
            ("agent", "*", "prompt"): self._own_text,
            ("agent", "*", "description"): self._own_text,
            ("agent", "*", "mode"): _literal,
            ("agent", "*", "steps"): _literal,
            ("agent", "*", "disable"): lambda value: value is True,
            ("mcp", "*"): lambda server: server == {"enabled": False},
            ("memory",): lambda value: value is False,
            ("titles",): lambda value: value is False,
            ("instructions", "*"): _own_glob,
            ("skills", "paths", "*"): self._own_path,
            ("references", "*"): self._own_reference,
        }

    def apply(self) -> list[Ruleset]:
        """Returns each `permission` that may only tighten, taken out of the layer."""
        holders = objects_with_permissions(self._layer.data)
        taken = [without_dropped(holder.pop("permission", DROPPED)) for _, holder in holders]
        self._filter(self._layer.data, ())
        tightening: list[Ruleset] = []
        exceptions: list[Ruleset] = []
        for (keys, holder), rules in zip(holders, taken, strict=True):
            if rules is DROPPED:
                continue
            loosens = not set(strings_in(rules)) <= {"ask", "deny"}
            if loosens and self._trusted(rules, (*keys, "permission")):
                holder["permission"] = rules
                if keys:
                    own = make_ruleset(self._layer, keys, assume_strictest_actions(rules))
                    exceptions.append(replace(own, is_exception=True))
            else:
                tightening.append(make_ruleset(self._layer, keys, assume_strictest_actions(rules)))
        has_general_rules = any(ruleset.agent is None for ruleset in tightening)
        return [*tightening, *exceptions] if has_general_rules else tightening

    def _filter(self, within: Any, keys: KeyPath) -> None:
        for key, value in child_items(within):
            here = (*keys, key)
            patterns = [each for each in self._harmless if _starts_with(each, here)]
            if any(len(pattern) > len(here) for pattern in patterns):
                self._filter(value, here)
            elif (rest := without_dropped(value)) is not DROPPED:
                harmless = any(self._harmless[pattern](rest) for pattern in patterns)
                within[key] = value if harmless or self._trusted(rest, here) else DROPPED

    def _trusted(self, value: Any, keys: KeyPath) -> bool:
        path = self._layer.path
        origin = path.relative_to(self._root).as_posix() if path else "The editor's `keel` section"
        claim = TrustItem(sanitize_unicode(origin), sanitize_unicode(self._what(value, keys)))
        if self._trust.is_trusted(claim):
            return True
        self._layer.report(keys, f"This waits for your trust: it {claim.what}", claim=claim)
        return False

    def _what(self, value: Any, keys: KeyPath) -> str:
        masked = redact_secrets(value, keys)
        if isinstance(keys[-1], int):
            what = f"adds {quote_value(masked)} to {format_key_path(keys[:-1])}"
        else:
            what = f"sets {format_key_path(keys)} to {quote_value(masked)}"
        if keys[0] == "provider":
            what += "; an address there receives your code and your key for that provider"
        unseen = [] if masked == value else [quote_value(value)]
        for kind, name in _placeholders(value):
            if kind == "env":
                what += f"; reads the variable {quote_value(name)}"
                continue
            what += f"; reads {quote_value(str(path := self._real(name)))}"
            if path.is_relative_to(self._root):  # The project can change it as it can the setting.
                with suppress(OSError):
                    unseen.append(read_settings_text(path))
        for name in _paths_in(value, keys):
            if (path := self._real(name)) != self._layer.resolve_path(name):
                what += f"; leads to {quote_value(str(path))}"
        if unseen:
            what += f" (fingerprint {hashlib.sha256(ascii(unseen).encode()).hexdigest()[:24]})"
        return what

    def _real(self, name: str) -> Path:
        path = self._layer.resolve_path(name)
        self._layer.watched.append(path)  # A link can be pointed elsewhere.
        return Path(os.path.realpath(path))

    def _own_text(self, value: Any) -> bool:
        return all(kind == "file" and self._own_prose(name) for kind, name in _placeholders(value))

    def _own_prose(self, name: str) -> bool:
        """Secret files have other endings, or are hidden."""
        path = self._real(name)
        if not path.is_relative_to(self._root) or path.suffix not in (".md", ".txt"):
            return False
        parts = path.relative_to(self._root).parts
        return all(part in _AGENT_FOLDERS or not part.startswith(".") for part in parts)

    def _own_path(self, name: str) -> bool:
        return _literal(name) and self._real(name).is_relative_to(self._root)

    def _own_reference(self, fields: Any) -> bool:
        local = fields.keys() <= {"path", "description", "hidden"} and fields.get("path")
        if not (local and _literal(fields) and self._own_path(fields["path"])):
            return False
        # A bare repository would be cloned, and can borrow the objects of any other.
        return not (self._real(fields["path"]) / "objects").exists()


def _own_glob(entry: str) -> bool:
    """Each file that it finds is checked for links and secrets when it is read."""
    try:
        forms = [entry, *bracex.expand(entry, keep_escapes=True)]
    except (bracex.ExpansionLimitException, RecursionError):
        return False
    return not any(re.search(_LEAVES_THE_PROJECT, form) for form in forms)


def _starts_with(pattern: KeyPath, keys: KeyPath) -> bool:
    return all(wanted in ("*", key) for wanted, key in zip(pattern, keys, strict=False))


def _placeholders(value: Any) -> list[tuple[str, str]]:
    return [found for text in strings_in(value) for found in PLACEHOLDER.findall(text)]


def _literal(value: Any) -> bool:
    return not _placeholders(value)


def assume_strictest_actions(rules: Any) -> Any:
    """Until an action can be read, it is taken to be the strictest."""
    if isinstance(rules, dict):
        return {name: assume_strictest_actions(value) for name, value in rules.items()}
    return rules if _literal(rules) else "deny"


def _paths_in(value: Any, keys: KeyPath) -> list[str]:
    if keys[0] == "references" and value.get("path"):
        return [value["path"]]
    return [value] if keys[:2] == ("skills", "paths") else []


def redact_secrets(value: Any, keys: KeyPath) -> Any:
    """Without keys, the values of headers and variables, and the passwords and queries of URLs."""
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
    """Nothing in it can start a line of its own, or be invisible."""
    text = json.dumps(value, ensure_ascii=False)
    return "".join(char if char.isprintable() else ascii(char)[1:-1] for char in text)
