import os
import shutil
import sys

import pytest

from tests.support.helix import Helix
from tests.support.model import Call, Fail

COMMENTED = "# keel: say new\nprint('old')\n"


@pytest.fixture
def helix(model, project):
    for program in ("hx", "tmux"):
        if not shutil.which(program):
            (pytest.fail if os.environ.get("CI") else pytest.skip)(
                f"Cannot find {program} on PATH."
            )
    (project / "a.py").write_text(COMMENTED)
    with Helix(project, "a.py") as editor:
        yield editor


def test_a_comment_an_approval_and_a_command_that_waits_for_the_save(helix, model, project):
    file = project / "a.py"
    helix.wait_for_text("print('old')")
    helix.repeat_command("lsp-workspace-command keel.showQuestion", until="Keel is not waiting")

    model.script(Call("edit", filePath="a.py", oldString="print('old')", newString="print('new')"))
    helix.choose("Keel: Do “say new”")
    helix.until(lambda: "print('new')" in helix.screen and "# keel" not in helix.screen)
    assert len(model.requests) == 1 and file.read_text() == COMMENTED

    model.script(
        Call("edit", filePath="a.py", oldString="new", newString="newest"),
        Call("bash", command=f"{sys.executable} a.py"),
        "It prints newest.",
    )
    helix.press("Space", "i", r"Take @%{buffer_name} 100%% \"further\", and run it", "Enter")
    helix.wait_for_text("## You")
    helix.wait_for_text("Keel waits")
    helix.choose("Keel: Read question")
    helix.wait_for_text("# Question")
    helix.choose("Keel: Allow (")

    helix.wait_for_text("save a.py to go on")
    assert len(model.requests) == 3 and file.read_text() == COMMENTED
    helix.command("write-all")
    helix.wait_for_text("It prints newest.")
    assert model.requests[3].results == ["newest\n"]
    assert model.requests[1].latest.endswith('Take @a.py 100% "further", and run it')

    helix.choose("Keel: Show the transcript")
    helix.wait_for_text("# Session")
    helix.repeat_command("reload", until="✓ `bash")
    helix.choose("Keel: Undo the last turn")
    helix.wait_for_text("Took back the prompt")
    helix.command("write-all")
    helix.wait_for_text("written")
    assert file.read_text() == "print('new')\n"

    model.script(Fail(401, "Bad key"))
    helix.press("Space", "i", "Once more", "Enter")
    said = "did not accept the key. Correct the one in ANTHROPIC_API_KEY."
    helix.until(lambda: said in helix.screen.splitlines()[-1])
