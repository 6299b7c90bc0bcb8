"""Without a working sandbox, Keel asks as it would with the sandbox off, and names the fix once."""

import sys

import pytest

from keel.conversation.entries import ToolResult
from tests.support.changes import bash
from tests.support.harness import write_files

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="It concerns bubblewrap.")


@pytest.mark.parametrize("bubblewrap", ["missing", "failing"])
async def test_commands_ask_and_the_fix_is_named_once(
    harness, run_calls, configure, project, tmp_path, monkeypatch, bubblewrap
):
    write_files(tmp_path, {"bin/bwrap": "#!/bin/sh\necho 'bwrap: no namespaces' >&2; exit 1\n"})
    (tmp_path / "bin/bwrap").chmod(0o755)
    program = str(tmp_path / "bin/bwrap") if bubblewrap == "failing" else None
    from keel.execution.sandbox import backend

    real = backend.system_program
    for module in [
        m for name, m in sys.modules.items() if name.startswith("keel.execution.sandbox")
    ]:
        if hasattr(module, "system_program"):
            monkeypatch.setattr(
                module, "system_program", lambda name: program if name == "bwrap" else real(name)
            )
    configure(sandbox=True)
    await run_calls(bash("touch a"), bash("ls"), bash("touch b"))
    assert len(harness.editor.questions) == 2 and (project / "b").exists()
    [notice] = harness.notices
    assert ("not installed" if bubblewrap == "missing" else "no namespaces") in notice
    assert {result.sandbox for result in await harness.entries(ToolResult)} == {None}
