import json
import sys

import pytest

from keel.locations import config_folder
from tests.support.harness import until, write_files

TOKEN = "s3cr3t/" + "0123456789" * 40
PRINTS = "import sys, urllib.parse as u; sys.exit(f'bad {u.quote_plus(sys.argv[1])} {sys.argv[1]}')"


@pytest.mark.parametrize("name", ["keel.json", ".mcp.json", "the user's"])
@pytest.mark.parametrize("program", [[sys.executable, "-c", PRINTS], []], ids=["stderr", "name"])
async def test_a_failure_names_its_file_and_no_variables_value(
    harness, model, project, configure, monkeypatch, name, program
):
    monkeypatch.setenv("BOX_VALUE", TOKEN)
    placeholder = "${BOX_VALUE}" if name == ".mcp.json" else "{env:BOX_VALUE}"
    command, path = [*program, placeholder], project / name
    if name == ".mcp.json":
        servers = {"mcpServers": {"box": {"command": command[0], "args": command[1:]}}}
        write_files(project, {name: json.dumps(servers)})
    elif name == "keel.json":
        write_files(project, {name: json.dumps({"mcp": {"box": {"command": command}}})})
    else:
        configure(mcp={"box": {"command": command}})
        path = config_folder() / "keel.json"
    model.script("Ok.")
    await harness.run_turn()
    await until(lambda: harness.runtime.project().mcp.connections["box"].failure)
    (finding,) = (await harness.context_report()).findings
    assert finding.path == str(path)
    assert placeholder in finding.message and "0123456789" not in finding.message


async def test_a_project_file_honours_disabled_and_reports_unused_fields(harness, project):
    servers = {"off": {"command": "a", "disabled": True}, "on": {"command": "a", "cwd": "b"}}
    write_files(project, {".mcp.json": json.dumps({"mcpServers": servers})})
    unused, waiting = (await harness.context_report()).findings
    assert '"cwd"' in unused.message and '"on"' in waiting.message
