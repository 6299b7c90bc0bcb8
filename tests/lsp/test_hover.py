import pytest

from keel.locations import data_folder
from tests.support.lsp import file_at
from tests.support.model import Call

RULES = "Use tabs.\n```\n[Run](command:quit) <img src=x>"


@pytest.fixture
def files(project):
    (project / "pkg").mkdir()
    (project / "AGENTS.md").write_text("Be brief.")
    (project / "pkg/AGENTS.md").write_text(RULES)
    (project / "pkg/a.py").write_text("one\ntwo\n")
    return [(project / name).as_uri() for name in ("top.py", "pkg/a.py", "pkg/AGENTS.md")]


async def test_hover_follows_what_the_model_has(files, editor, model):
    top, nested, rules = files
    before = await editor.hover(nested, 0)
    assert "will be in the baseline" in before and "will load on a read" in before
    assert f"{RULES}\n````" in before and before.index("Be brief.") < before.index("Use tabs.")
    assert await editor.hover(rules, 2) == before
    assert await editor.hover(nested, 1) is None

    model.script(Call("read", filePath="pkg/a.py"), "Read.")
    transcript = (await editor.prompt())["transcript"]
    line = await editor.hover(nested, 1)
    assert line.endswith(f"(in the baseline), [pkg/AGENTS.md]({rules}) (injected at step 2)")
    assert "\n" not in line
    assert await editor.hover(top, 1) is None

    mark = (await editor.page(transcript)).split("\n").index("- ◆ Rules injected: `pkg/AGENTS.md`")
    assert RULES in await editor.hover(transcript, mark)
    assert await editor.hover(transcript, 0) is None

    editor.type(editor.open(rules_file := file_at(rules)), " Always.", after="Use tabs.")
    assert "changed; the update goes with the next request" in await editor.hover(nested, 0)
    assert rules_file.read_text() == RULES

    editor.configure({"keel": {"hover": "everywhere"}})
    assert (await editor.hover(top, 1)).endswith("(in the baseline)")
    editor.configure({"keel": {"hover": "off"}})
    assert [await editor.hover(nested, 0), await editor.hover(transcript, mark)] == [None, None]


async def test_hover_needs_no_key_no_settings_and_no_store(files, start, project):
    (project / "keel.json").write_text("{ broken")
    data_folder().parent.mkdir(parents=True)
    data_folder().write_text("A file where the folder should be.")
    editor = await start(initialization_options={"session": "abc"})
    assert "Use tabs." in await editor.hover(files[1], 0)
    assert await editor.hover("untitled:1", 0) is None
    assert "keel.json cannot be read" in editor.shown_messages
