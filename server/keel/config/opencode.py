"""Rewrites the forms of OpenCode 1 and 2 into Keel's. Where both are given, version 2 wins."""

import os
import re
from fnmatch import fnmatchcase
from typing import Any, get_args

from keel.config.jsonc import Keys
from keel.config.layer import LEFT_OUT, Json, Layer, children, merged, named
from keel.config.rule_names import ALIASES
from keel.config.settings import Action
from keel.conversation.request import Effort

_WIRES = {
    "@ai-sdk/anthropic": "messages",
    "@ai-sdk/openai": "responses",
    "@ai-sdk/openai-compatible": "chat",
    "@openrouter/ai-sdk-provider": "chat",
}
_LOCAL = re.compile(r"[./~{\\]|[A-Za-z]:[/\\]")


def translate(layer: Layer) -> None:
    data = layer.data
    data.pop("$schema", None)
    _move(layer, data, (), "providers", "provider")
    _move(layer, data, (), "reference", "references", wins=False)
    _move(layer, data, (), "mode", "agent", wins=False)
    _move(layer, data, (), "agents", "agent")
    for name, agent in objects_in(data.get("agent")):
        _move(layer, agent, ("agent", name), "system", "prompt")
        _move(layer, agent, ("agent", name), "maxSteps", "steps", wins=False)
        _move(layer, agent, ("agent", name), "disabled", "disable")
    _move(layer, data, (), "commands", "command")
    _mcp(layer)
    for name, provider in objects_in(data.get("provider")):
        _provider(layer, provider, ("provider", name))
    for name, reference in children(data.get("references")):
        if isinstance(reference, str):
            data["references"][name] = {
                "path" if _LOCAL.match(reference) else "repository": reference
            }
    _compaction(layer)
    _model(layer)
    _skills(layer)
    for keys, holder in rule_holders(data):
        _permission(layer, holder, keys)


def rule_holders(data: Json) -> list[tuple[Keys, Json]]:
    """The objects that can have a `permission`: the whole, and then each agent."""
    return [((), data), *((("agent", name), own) for name, own in objects_in(data.get("agent")))]


def objects_in(value: Any) -> list[tuple[str, Json]]:
    pairs = children(value) if isinstance(value, dict) else []
    return [(name, child) for name, child in pairs if isinstance(child, dict)]


def _move(layer: Layer, within: Json, keys: Keys, old: str, *new: str, wins: bool = True) -> None:
    if old not in within:
        return
    value = within.pop(old)
    layer.moved((*keys, old), (*keys, *new))
    for key in reversed(new):
        value = {key: value}
    within.update(merged(within, value) if wins else merged(value, within))


def _mcp(layer: Layer) -> None:
    if not isinstance(servers := layer.data.get("mcp"), dict):
        return
    # In version 1 these two can be the names of servers.
    groups = [name for name, it in objects_in(servers) if not _is_server(it)]
    if "timeout" in groups:
        servers["timeout"] = LEFT_OUT
        layer.report(("mcp", "timeout"), "`mcp.timeout` is not used: set it for each server.")
    if "servers" in groups:
        for name, server in children(servers.pop("servers")):
            layer.moved(("mcp", "servers", name), ("mcp", name))
            servers[name] = server
    for name, server in objects_in(servers):
        keys = ("mcp", name)
        if "disabled" in server:
            value = server["disabled"]
            server["disabled"] = not value if isinstance(value, bool) else value
            _move(layer, server, keys, "disabled", "enabled")
        if isinstance(limits := server.get("timeout"), dict):
            server["timeout"] = limits.pop("execution", LEFT_OUT)
            for key in limits:
                here = (*keys, "timeout", key)
                layer.report(here, f"{named(here)} is not used: Keel takes only `execution`.")


def _is_server(fields: Json) -> bool:
    return any(not isinstance(fields.get(key, {}), dict) for key in ("command", "url", "enabled"))


def _provider(layer: Layer, provider: Json, keys: Keys) -> None:
    _move(layer, provider, keys, "package", "npm")
    _move(layer, provider, keys, "settings", "options")
    _move(layer, provider, keys, "headers", "options", "headers")
    if isinstance(options := provider.get("options"), dict):
        _move(layer, options, (*keys, "options"), "location", "region", wins=False)
    _move(layer, provider, keys, "api", "options", "baseURL", wins=False)
    if variables := [name for _, name in children(provider.get("env")) if isinstance(name, str)]:
        provider["env"] = f"{{env:{next(filter(os.environ.get, variables), variables[0])}}}"
        _move(layer, provider, keys, "env", "options", "apiKey", wins=False)
    if "npm" in provider:
        if wire := _WIRES.get(str(provider.pop("npm")).removeprefix("aisdk:")):
            provider.setdefault("wire", wire)
        else:
            layer.report(
                (*keys, "npm"),
                f"{named((*keys, 'npm'))} is not used: Keel loads no packages. If the server "
                "speaks one of the APIs `chat`, `responses` and `messages`, name it in `wire`.",
            )
    for name, model in objects_in(provider.get("models")):
        here = (*keys, "models", name)
        _move(layer, model, here, "settings", "options")
        for key, value in children(model.get("options")) if layer.foreign else ():
            # OpenCode's SDK renames these, and a server would refuse them as they are.
            if _has_camel_case({key: value}):
                model["options"][key] = LEFT_OUT
                option = (*here, "options", key)
                layer.report(
                    option, f"{named(option)} is not used: Keel takes the API's own field names."
                )


def _has_camel_case(value: Any) -> bool:
    return any(re.search("[a-z][A-Z]", str(k)) or _has_camel_case(v) for k, v in children(value))


def _compaction(layer: Layer) -> None:
    if not isinstance(compaction := layer.data.get("compaction"), dict):
        return
    keys = ("compaction",)
    if isinstance(compaction.get("buffer"), int | float):
        _move(layer, compaction, keys, "buffer", "reserved")
    if isinstance(keep := compaction.get("keep"), dict) and "tokens" in keep:
        compaction["preserve_recent_tokens"] = keep.pop("tokens")
        layer.moved((*keys, "keep", "tokens"), (*keys, "preserve_recent_tokens"))
        if not keep:
            del compaction["keep"]


def _model(layer: Layer) -> None:
    if isinstance(model := layer.data.get("model"), str) and "#" in model:
        layer.data["model"], _, variant = model.rpartition("#")
        if variant in get_args(Effort):
            layer.data.setdefault("effort", variant)
        else:
            layer.report(("model",), "The variant after `#` is not used. Set `effort` instead.")


def _skills(layer: Layer) -> None:
    if isinstance(entries := layer.data.get("skills"), list):
        skills: dict[str, list[Any]] = {}
        for index, entry in enumerate(entries):
            kind = "urls" if "://" in str(entry) else "paths"
            layer.moved(("skills", index), ("skills", kind, len(skills.setdefault(kind, []))))
            skills[kind].append(entry)
        layer.data["skills"] = skills


def _permission(layer: Layer, data: Json, keys: Keys) -> None:
    """`tools` goes beneath `permission`, and the list `permissions` above it."""
    if "tools" not in data and "permissions" not in data:
        return
    own = data.get("permission", {})
    if not isinstance(own := {"*": own} if isinstance(own, str) else own, dict):
        return
    rules = _legacy_tools(layer, data, keys)
    for name, value in [*own.items(), *_listed_rules(layer, data, keys)]:
        _append(rules, name, value)
    data["permission"] = rules


def _append(rules: Json, name: str, value: Any) -> None:
    """The last match wins, and an object holds each name once, so a name moves to the end.

    What the wildcard names in between have said of it moves along, and so keeps its rank.
    """
    while name in rules and name.endswith("*") and name != list(rules)[-1]:
        name += "*"  # It matches the same, and leaves the earlier rules beneath narrower names.
    patterns: Json = {}
    if name in rules:
        since = list(rules)[list(rules).index(name) :]
        layers = [rules[each] for each in since if fnmatchcase(name, each)]
        for each in (*layers, value):
            for pattern, action in (each if isinstance(each, dict) else {"*": each}).items():
                patterns.pop(pattern, None)
                patterns[pattern] = action
        del rules[name]
    rules[name] = patterns or value


def _legacy_tools(layer: Layer, data: Json, keys: Keys) -> Json:
    tools, rules = data.pop("tools", {}), {}
    if not isinstance(tools, dict) or not all(isinstance(on, bool) for on in tools.values()):
        layer.reject((*keys, "tools"), "must be an object of true or false for each tool")
        return {}
    for tool, on in tools.items():
        name = switched_permission(str(tool), on, tools)
        layer.moved((*keys, "tools", tool), (*keys, "permission", name))
        rules[name] = "allow" if on else "deny"
    return rules


def switched_permission(tool: str, is_on: bool, tools: Json) -> str:
    """Return the permission that an entry of `tools` sets.

    A tool that is switched off keeps its name, so that no other entry switches it on again.
    """
    own = ALIASES.get(tool, tool)
    return own if is_on and own not in tools else tool


def _listed_rules(layer: Layer, data: Json, keys: Keys) -> list[tuple[str, Json]]:
    listed, rules = data.pop("permissions", []), []
    for index, rule in enumerate(listed if isinstance(listed, list) else [None]):
        match rule:
            case {"action": str(action), "resource": str(resource), "effect": effect} if (
                effect in get_args(Action)
            ):
                name = ALIASES.get(action, action)
                layer.moved((*keys, "permissions", index), (*keys, "permission", name))
                rules.append((name, {resource: effect}))
            case _:
                layer.reject(
                    (*keys, "permissions", index)
                    if isinstance(listed, list)
                    else (*keys, "permissions"),
                    'is not in the form [{"action": "bash", "resource": "*", "effect": "ask"}]',
                    rule if isinstance(listed, list) else listed,
                )
    return rules
