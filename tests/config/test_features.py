def test_opencode_2_commands_and_servers_load(load):
    server = {"command": ["x"], "disabled": True, "timeout": {"execution": 5}, "oauth": False}
    commands = {"go": {"template": "Go", "subtask": True}}
    loaded = load(opencode={"mcp": {"servers": {"a": server}}, "commands": commands})
    assert (loaded.settings.mcp["a"].enabled, loaded.settings.mcp["a"].timeout) == (False, 5)
    assert loaded.settings.command["go"].template == "Go"
    names = [finding.message.split()[0] for finding in loaded.findings]
    assert names == ["`mcp.a.oauth`", "`command.go.subtask`"]


def test_only_a_server_that_would_run_needs_trust_and_its_command_is_shown_whole(load):
    server = {"command": ["run", "https://a.example/?x=1"], "environment": {"DB": "private"}}
    written = {
        "mcp": {"a": server, "b": {"enabled": False}},
        "agent": {"x": {"description": "X", "mode": "subagent", "steps": 2}},
        "memory": False,
        "titles": False,
    }
    loaded = load({"keel.json": written})
    [finding] = loaded.findings
    assert '["run", "https://a.example/?x=1"]' in finding.claim.what
    assert "private" not in finding.message
    assert list(loaded.settings.mcp) == ["b"]
