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

from keel.config.findings import Claim
from keel.config.jsonc import Keys
from keel.config.layer import LEFT_OUT, Layer, children, named, read_small, strings_in, swept
from keel.config.opencode import rule_holders
from keel.config.placeholders import PLACEHOLDER
from keel.config.ruleset import Ruleset, ruleset_of
from keel.config.trust import Trust
from keel.conversation.text import well_formed

_LEAVES_THE_PROJECT = r"^[~/]|\.\.|[:\\]"
_AGENT_FOLDERS = (".keel", ".opencode", ".claude", ".agents", ".github")
_HIDDEN = "[hidden]"


class Gate:
    def __init__(self, layer: Layer, root: Path, trust: Trust) -> None:
        self._layer, self._root, self._trust = layer, root, trust
        # A setting that is not listed needs trust. `*` is any name, or any item of a list.
        self._harmless: dict[Keys, Callable[[Any], bool]] = {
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
        holders = rule_holders(self._layer.data)
        taken = [swept(holder.pop("permission", LEFT_OUT)) for _, holder in holders]
        self._filter(self._layer.data, ())
        tightening: list[Ruleset] = []
        exceptions: list[Ruleset] = []
        for (keys, holder), rules in zip(holders, taken, strict=True):
            if rules is LEFT_OUT:
                continue
            loosens = not set(strings_in(rules)) <= {"ask", "deny"}
            if loosens and self._trusted(rules, (*keys, "permission")):
                holder["permission"] = rules
                if keys:
                    own = ruleset_of(self._layer, keys, without_placeholders(rules))
                    exceptions.append(replace(own, is_exception=True))
            else:
                tightening.append(ruleset_of(self._layer, keys, without_placeholders(rules)))
        has_general_rules = any(ruleset.agent is None for ruleset in tightening)
        return [*tightening, *exceptions] if has_general_rules else tightening

    def _filter(self, within: Any, keys: Keys) -> None:
        for key, value in children(within):
            here = (*keys, key)
            patterns = [each for each in self._harmless if _starts_with(each, here)]
            if any(len(pattern) > len(here) for pattern in patterns):
                self._filter(value, here)
            elif (rest := swept(value)) is not LEFT_OUT:
                harmless = any(self._harmless[pattern](rest) for pattern in patterns)
                within[key] = value if harmless or self._trusted(rest, here) else LEFT_OUT

    def _trusted(self, value: Any, keys: Keys) -> bool:
        path = self._layer.path
        origin = path.relative_to(self._root).as_posix() if path else "The editor's `keel` section"
        claim = Claim(well_formed(origin), well_formed(self._what(value, keys)))
        if self._trust.allows(claim):
            return True
        self._layer.report(keys, f"This waits for your trust: it {claim.what}", claim=claim)
        return False

    def _what(self, value: Any, keys: Keys) -> str:
        masked = without_secrets(value, keys)
        if isinstance(keys[-1], int):
            what = f"adds {quoted(masked)} to {named(keys[:-1])}"
        else:
            what = f"sets {named(keys)} to {quoted(masked)}"
        if keys[0] == "provider":
            what += "; an address there receives your code and your key for that provider"
        unseen = [] if masked == value else [quoted(value)]
        for kind, name in _placeholders(value):
            if kind == "env":
                what += f"; reads the variable {quoted(name)}"
                continue
            what += f"; reads {quoted(str(path := self._real(name)))}"
            if path.is_relative_to(self._root):  # The project can change it as it can the setting.
                with suppress(OSError):
                    unseen.append(read_small(path))
        for name in _paths_in(value, keys):
            if (path := self._real(name)) != self._layer.absolute(name):
                what += f"; leads to {quoted(str(path))}"
        if unseen:
            what += f" (fingerprint {hashlib.sha256(ascii(unseen).encode()).hexdigest()[:24]})"
        return what

    def _real(self, name: str) -> Path:
        path = self._layer.absolute(name)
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


def _starts_with(pattern: Keys, keys: Keys) -> bool:
    return all(wanted in ("*", key) for wanted, key in zip(pattern, keys, strict=False))


def _placeholders(value: Any) -> list[tuple[str, str]]:
    return [found for text in strings_in(value) for found in PLACEHOLDER.findall(text)]


def _literal(value: Any) -> bool:
    return not _placeholders(value)


def without_placeholders(rules: Any) -> Any:
    """Until an action can be read, it is taken to be the strictest."""
    if isinstance(rules, dict):
        return {name: without_placeholders(value) for name, value in rules.items()}
    return rules if _literal(rules) else "deny"


def _paths_in(value: Any, keys: Keys) -> list[str]:
    if keys[0] == "references" and value.get("path"):
        return [value["path"]]
    return [value] if keys[:2] == ("skills", "paths") else []


def without_secrets(value: Any, keys: Keys) -> Any:
    """Without keys, the values of headers and variables, and the passwords and queries of URLs."""
    if isinstance(value, dict):
        return {key: without_secrets(child, (*keys, key)) for key, child in value.items()}
    if isinstance(value, list):
        return [without_secrets(child, keys) for child in value]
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


def quoted(value: Any) -> str:
    """Nothing in it can start a line of its own, or be invisible."""
    text = json.dumps(value, ensure_ascii=False)
    return "".join(char if char.isprintable() else ascii(char)[1:-1] for char in text)
