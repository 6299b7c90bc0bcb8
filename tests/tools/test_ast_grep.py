import asyncio
import os

import pytest

from keel.conversation.errors import RefusedError, ToolError
from keel.tools.ast_grep import AST_GREP
from keel.tools.searching.ast_scan import AstScan
from tests.support.harness import until, write_files
from tests.support.tools import call, tool_context


@pytest.fixture
def context(project):
    return tool_context(project)


async def find(context, pattern="f($$$)", lang="python", **arguments):
    return (await call(AST_GREP, context, pattern=pattern, lang=lang, **arguments)).text


async def test_code_matches_but_comments_strings_and_other_languages_do_not(context, project):
    write_files(project, {"a.py": "# f(1)\n'f(2)'\nx = f(\n  3)\n", "b.js": "f(4)"})
    assert await find(context) == await find(context, path="a.py") == "a.py\n3: x = f("


@pytest.mark.parametrize("others", [0, 600])
async def test_ignored_and_secret_files_are_left_out(context, project, others):
    write_files(project, {".gitignore": "b.py", "a.py": "f(1)", "b.py": "f(2)", ".env.py": "f(3)"})
    for file in project.iterdir():
        os.utime(file, (1000, 1000))
    write_files(project, {f"other/{n}.py": "g()" for n in range(others)})
    assert await find(context) == "a.py\n1: f(1)"


async def test_unsaved_text_wins(context, project):
    write_files(project, {"a.py": "f(1)"})
    context.files.editor.type(project / "a.py", "f(2)")
    context.files.editor.type(project / "new.py", "f(3)")
    assert await find(context) == "a.py\n1: f(2)\nnew.py\n1: f(3)"


async def test_a_folder_outside_the_workspace_asks(context, home):
    context.files.editor.refuse()
    with pytest.raises(RefusedError):
        await find(context, path=str(home))


async def test_the_projects_configuration_is_not_read(context, project, monkeypatch):
    write_files(project, {"sgconfig.yml": "not valid: [", "a.py": "f(1)"})
    monkeypatch.chdir(project)
    assert await find(context) == "a.py\n1: f(1)"


async def test_results_stop_at_a_hundred(context, project):
    write_files(project, {"a.py": "f(1)\n" * 150})
    *_, last, note = (await find(context)).split("\n")
    assert (last, note[:23]) == ("100: f(1)", "[The first 100 matches.")


async def test_a_bad_pattern_or_language_is_explained(context, project):
    write_files(project, {"a.py": "f(1)"})
    assert "does not parse" in await find(context, "def (((")
    with pytest.raises(ToolError, match="Multiple AST nodes"):
        await find(context, "a;b")
    with pytest.raises(ToolError, match="cobol is not supported"):
        await find(context, lang="cobol")


async def test_a_cancel_ends_the_process(project, monkeypatch):
    started, start = [], asyncio.create_subprocess_exec

    async def recorded(*command, **options):
        started.append(await start(*command, **options))
        return started[-1]

    monkeypatch.setattr(asyncio, "create_subprocess_exec", recorded)
    write_files(project, {"a.py": "f(1)\n" * 200_000})
    running = asyncio.create_task(AstScan("f($A)", "python").run([project / "a.py"]))
    await until(lambda: started)
    running.cancel()
    with pytest.raises(asyncio.CancelledError):
        await running
    assert started[0].returncode < 0


async def test_one_file_is_searched_alone(project):
    write_files(project, {"a.py": "print(1)\n", "b.py": "print(2)\n", ".ssh/k.py": "print(3)\n"})
    found = await call(
        AST_GREP, tool_context(project), lang="python", pattern="print($A)", path="a.py"
    )
    assert found.text == "a.py\n1: print(1)"
