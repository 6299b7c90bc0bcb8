"""Translates OpenCode 1 and 2 settings into Keel's. If both forms are given, version 2 wins."""

import os
import re
from fnmatch import fnmatchcase
from typing import Any, get_args

from keel.config.jsonc import KeyPath
from keel.config.layer import DROPPED, Json, SettingsLayer, child_items, deep_merge, format_key_path
from keel.config.rule_names import TOOL_ALIASES
from keel.config.settings import Action
from keel.conversation.model_request import Effort

_WIRES = {
    "@ai-sdk/anthropic": "messages",
    "@ai-sdk/openai": "responses",
    "@ai-sdk/openai-compatible": "chat",
    "@openrouter/ai-sdk-provider": "chat",
}
_LOCAL = re.compile(r"[./~{\\]|[A-Za-z]:[/\\]")


def translate_opencode(layer: SettingsLayer) -> None:
    data = layer.data
    data.pop("$schema", None)
    _move_key(layer, data, (), "providers", "provider")
    _move_key(layer, data, (), "reference", "references", wins=False)
    _move_key(layer, data, (), "mode", "agent", wins=False)
    _move_key(layer, data, (), "agents", "agent")
    for name, agent in child_objects(data.get("agent")):
        _move_key(layer, agent, ("agent", name), "system", "prompt")
        _move_key(layer, agent, ("agent", name), "maxSteps", "steps", wins=False)
        _move_key(layer, agent, ("agent", name), "disabled", "disable")
    _move_key(layer, data, (), "commands", "command")
    _translate_mcp(layer)
    for name, provider in child_objects(data.get("provider")):
        _translate_provider(layer, provider, ("provider", name))
    for name, reference in child_items(data.get("references")):
        if isinstance(reference, str):
            kind = "path" if _LOCAL.match(reference) else "repository"
            data["references"][name] = {kind: reference}
    _translate_compaction(layer)
    _translate_model(layer)
    _translate_skills(layer)
    for keys, owner in objects_with_permissions(data):
        _translate_permission(layer, owner, keys)


def objects_with_permissions(data: Json) -> list[tuple[KeyPath, Json]]:
    """Return the objects that can have a `permission`: the top level, then each agent."""
    agents = child_objects(data.get("agent"))
    return [((), data), *((("agent", name), agent) for name, agent in agents)]


def child_objects(value: Any) -> list[tuple[str, Json]]:
    pairs = child_items(value) if isinstance(value, dict) else []
    return [(name, child) for name, child in pairs if isinstance(child, dict)]


def _move_key(
    layer: SettingsLayer, parent: Json, keys: KeyPath, old: str, *new: str, wins: bool = True
) -> None:
    if old not in parent:
        return
    value = parent.pop(old)
    layer.move_lines((*keys, old), (*keys, *new))
    for key in reversed(new):
        value = {key: value}
    parent.update(deep_merge(parent, value) if wins else deep_merge(value, parent))


def _report_unused(layer: SettingsLayer, keys: KeyPath, reason: str) -> None:
    layer.report(keys, f"{format_key_path(keys)} is not used: {reason}.")


def _translate_mcp(layer: SettingsLayer) -> None:
    if not isinstance(servers := layer.data.get("mcp"), dict):
        return
    # In version 1 these two can be the names of servers.
    groups = [name for name, fields in child_objects(servers) if not _is_server(fields)]
    if "timeout" in groups:
        servers["timeout"] = DROPPED
        _report_unused(layer, ("mcp", "timeout"), "set it for each server")
    if "servers" in groups:
        for name, server in child_items(servers.pop("servers")):
            layer.move_lines(("mcp", "servers", name), ("mcp", name))
            servers[name] = server
    for name, server in child_objects(servers):
        keys = ("mcp", name)
        if "disabled" in server:
            value = server["disabled"]
            server["disabled"] = not value if isinstance(value, bool) else value
            _move_key(layer, server, keys, "disabled", "enabled")
        if isinstance(limits := server.get("timeout"), dict):
            server["timeout"] = limits.pop("execution", DROPPED)
            for key in limits:
                _report_unused(layer, (*keys, "timeout", key), "Keel takes only `execution`")


def _is_server(fields: Json) -> bool:
    return any(not isinstance(fields.get(key, {}), dict) for key in ("command", "url", "enabled"))


def _translate_provider(layer: SettingsLayer, provider: Json, keys: KeyPath) -> None:
    _move_key(layer, provider, keys, "package", "npm")
    _move_key(layer, provider, keys, "settings", "options")
    _move_key(layer, provider, keys, "headers", "options", "headers")
    if isinstance(options := provider.get("options"), dict):
        _move_key(layer, options, (*keys, "options"), "location", "region", wins=False)
    _move_key(layer, provider, keys, "api", "options", "baseURL", wins=False)
    if variables := [name for _, name in child_items(provider.get("env")) if isinstance(name, str)]:
        provider["env"] = f"{{env:{next(filter(os.environ.get, variables), variables[0])}}}"
        _move_key(layer, provider, keys, "env", "options", "apiKey", wins=False)
    if "npm" in provider:
        if wire := _WIRES.get(str(provider.pop("npm")).removeprefix("aisdk:")):
            provider.setdefault("wire", wire)
        else:
            reason = (
                "Keel loads no packages. If the server speaks one of the APIs `chat`, "
                "`responses` and `messages`, name it in `wire`"
            )
            _report_unused(layer, (*keys, "npm"), reason)
    for name, model in child_objects(provider.get("models")):
        key_path = (*keys, "models", name)
        _move_key(layer, model, key_path, "settings", "options")
        for key, value in child_items(model.get("options")) if layer.is_foreign else ():
            # OpenCode's SDK renames these, and a server would refuse them as they are.
            if _has_camel_case({key: value}):
                model["options"][key] = DROPPED
                option = (*key_path, "options", key)
                _report_unused(layer, option, "Keel takes the API's own field names")


def _has_camel_case(value: Any) -> bool:
    return any(re.search("[a-z][A-Z]", str(k)) or _has_camel_case(v) for k, v in child_items(value))


def _translate_compaction(layer: SettingsLayer) -> None:
    if not isinstance(compaction := layer.data.get("compaction"), dict):
        return
    keys = ("compaction",)
    if isinstance(compaction.get("buffer"), int | float):
        _move_key(layer, compaction, keys, "buffer", "reserved")
    if isinstance(keep := compaction.get("keep"), dict) and "tokens" in keep:
        compaction["preserve_recent_tokens"] = keep.pop("tokens")
        layer.move_lines((*keys, "keep", "tokens"), (*keys, "preserve_recent_tokens"))
        if not keep:
            del compaction["keep"]


def _translate_model(layer: SettingsLayer) -> None:
    if isinstance(model := layer.data.get("model"), str) and "#" in model:
        layer.data["model"], _, variant = model.rpartition("#")
        if variant in get_args(Effort):
            layer.data.setdefault("effort", variant)
        else:
            layer.report(("model",), "The variant after `#` is not used. Set `effort` instead.")


def _translate_skills(layer: SettingsLayer) -> None:
    if isinstance(entries := layer.data.get("skills"), list):
        skills: dict[str, list[Any]] = {}
        for index, entry in enumerate(entries):
            kind = "urls" if "://" in str(entry) else "paths"
            layer.move_lines(("skills", index), ("skills", kind, len(skills.setdefault(kind, []))))
            skills[kind].append(entry)
        layer.data["skills"] = skills


def _translate_permission(layer: SettingsLayer, data: Json, keys: KeyPath) -> None:
    """Merge `tools`, `permission` and the `permissions` list, in rising order of priority."""
    if "tools" not in data and "permissions" not in data:
        return
    permission = data.get("permission", {})
    if not isinstance(
        permission := {"*": permission} if isinstance(permission, str) else permission, dict
    ):
        return
    rules = _legacy_tools(layer, data, keys)
    for name, value in [*permission.items(), *_listed_rules(layer, data, keys)]:
        _append_rule(rules, name, value)
    data["permission"] = rules


def _append_rule(rules: Json, name: str, value: Any) -> None:
    """Add a rule at the end, since the last match wins and an object holds each name once.

    Matching wildcard rules that came after the name's old position move too, to keep their rank.
    """
    while name in rules and name.endswith("*") and name != list(rules)[-1]:
        name += "*"  # It matches the same, and leaves the earlier rules beneath narrower names.
    patterns: Json = {}
    if name in rules:
        since = list(rules)[list(rules).index(name) :]
        earlier = [rules[other] for other in since if fnmatchcase(name, other)]
        for rule in (*earlier, value):
            for pattern, action in (rule if isinstance(rule, dict) else {"*": rule}).items():
                patterns.pop(pattern, None)
                patterns[pattern] = action
        del rules[name]
    rules[name] = patterns or value


def _legacy_tools(layer: SettingsLayer, data: Json, keys: KeyPath) -> Json:
    tools, rules = data.pop("tools", {}), {}
    if not isinstance(tools, dict) or not all(isinstance(on, bool) for on in tools.values()):
        layer.reject((*keys, "tools"), "must be an object of true or false for each tool")
        return {}
    for tool, on in tools.items():
        name = permission_for_tool_switch(str(tool), on, tools)
        layer.move_lines((*keys, "tools", tool), (*keys, "permission", name))
        rules[name] = "allow" if on else "deny"
    return rules


def permission_for_tool_switch(tool: str, is_on: bool, tools: Json) -> str:
    """Return the permission that an entry of `tools` sets.

    A tool that is switched off keeps its name, so that no other entry switches it on again.
    """
    permission = TOOL_ALIASES.get(tool, tool)
    return permission if is_on and permission not in tools else tool


def _listed_rules(layer: SettingsLayer, data: Json, keys: KeyPath) -> list[tuple[str, Json]]:
    listed, rules = data.pop("permissions", []), []
    problem = 'is not in the form [{"action": "bash", "resource": "*", "effect": "ask"}]'
    if not isinstance(listed, list):
        layer.reject((*keys, "permissions"), problem, listed)
        return []
    for index, rule in enumerate(listed):
        match rule:
            case {"action": str(action), "resource": str(resource), "effect": effect} if (
                effect in get_args(Action)
            ):
                name = TOOL_ALIASES.get(action, action)
                layer.move_lines((*keys, "permissions", index), (*keys, "permission", name))
                rules.append((name, {resource: effect}))
            case _:
                layer.reject((*keys, "permissions", index), problem, rule)
    return rules
