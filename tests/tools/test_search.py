import asyncio
import os
import subprocess

import pytest

from keel.conversation.errors import RefusedError, ToolError
from keel.tools.glob import GLOB
from keel.tools.grep import GREP
from keel.tools.searching import ripgrep, search
from tests.support.harness import write_files
from tests.support.tools import call, tool_context


@pytest.fixture
def context(project):
    return tool_context(project)


@pytest.fixture
def editor(context):
    return context.files.editor


async def grep(context, pattern, **arguments):
    return (await call(GREP, context, pattern=pattern, **arguments)).text


async def glob(context, pattern, **arguments):
    return (await call(GLOB, context, pattern=pattern, **arguments)).text.split("\n")


def same_age(folder, files):
    write_files(folder, files)
    for name in files:
        os.utime(folder / name, (1000, 1000))


async def test_a_glob_says_when_it_has_not_dated_every_file(context, project, monkeypatch):
    monkeypatch.setattr(search, "MAX_SORTED_BY_DATE", 2)
    same_age(project, dict.fromkeys("abc", ""))
    os.utime(project / "b", (2000, 2000))
    assert await glob(context, "*") == ["b", "a", "[These are the newest of the first 2 by path.]"]


async def test_newest_file_first_and_ties_by_path(context, project):
    same_age(project, {"b": "hit\nmiss\nhit again", "a": "hit\n", "src/z": "\n  hit\n"})
    os.utime(project / "src/z", (2000, 2000))
    assert await grep(context, "hit") == "src/z\n2:   hit\na\n1: hit\nb\n1: hit\n3: hit again"
    assert await glob(context, "*") == ["src/z", "a", "b"]
    assert await grep(context, "hit", path="src") == "src/z\n2:   hit"
    assert await grep(context, "hit", path="a") == "a\n1: hit"
    assert await grep(context, "absent") == "No matches."


@pytest.mark.parametrize(
    ("pattern", "expected"),
    [
        ("*.py", [".ci/d.py", "a.py", "src/b.py", "src/deep/c.py"]),
        ("**/*.py", [".ci/d.py", "a.py", "src/b.py", "src/deep/c.py"]),
        ("./*.py", ["a.py"]),
        ("src/*", ["src/b.py", "src/e.ts"]),
        ("src/**/*.{py,ts}", ["src/b.py", "src/deep/c.py", "src/e.ts"]),
        ("{src/*.ts,a.*}", ["a.py", "src/e.ts"]),
        ("deep/", ["src/deep/c.py"]),
        ("[ab].p?", ["a.py", "src/b.py"]),
        ("!*.py", ["src/e.ts", "x:y"]),
        ("x:*", ["x:y"]),
    ],
)
async def test_globs_choose_the_same_files_for_both_tools(context, project, pattern, expected):
    names = ["a.py", "src/b.py", "src/deep/c.py", ".ci/d.py", "src/e.ts", "x:y"]
    same_age(project, dict.fromkeys(names, "hit"))
    assert await glob(context, pattern) == expected
    assert (await grep(context, "hit", include=pattern)).split("\n")[::2] == expected


@pytest.mark.parametrize("pattern", ["[", "{", "!", "a**b", "***", "\\", "{,}", "--help", "a\0"])
async def test_an_odd_glob_is_no_crash(context, project, pattern):
    write_files(project, {"z": ""})
    assert await glob(context, pattern) in (["No files match."], ["z"])


async def test_a_glob_may_name_its_own_folder(context, project):
    same_age(project, {"src/a.py": "", "src/deep/b.py": "", "docs/c.md": ""})
    assert await glob(context, f"{project}/src/*.py") == ["src/a.py"]
    assert await glob(context, "../docs/*", path="src") == ["docs/c.md"]


@pytest.mark.parametrize("repository", [True, False])
@pytest.mark.parametrize("unsaved", [True, False])
async def test_ignore_files_hold_even_against_a_glob(context, editor, project, repository, unsaved):
    write_files(project, {".gitignore": "build/\n*.gen.py\n", "src/.ignore": "/own.py\n"})
    if repository:
        write_files(project, {".git/hook.py": "hit", "../.gitignore": "*\n"})
    for name in ("build/a.py", "src/b.gen.py", "src/own.py", "src/c.py"):
        if unsaved:
            editor.type(project / name, "hit")
        else:
            write_files(project, {name: "hit"})
    assert await glob(context, "*.py") == ["src/c.py"]
    assert await glob(context, "*.py", path="src") == ["src/c.py"]
    assert await grep(context, "hit", include="*") == "src/c.py\n1: hit"
    assert await grep(context, "hit", path="build") == "build/a.py\n1: hit"


async def test_unsaved_text_is_searched_in_place_of_the_disk(context, editor, project):
    write_files(project, {"open.py": "marker on disk\n", "closed.py": "marker\n"})
    editor.type(project / "open.py", "\nmarker typed \ud83d\n")
    editor.type(project / "new/only.md", "marker\n")
    typed = "open.py\n2: marker typed \ufffd"
    assert await grep(context, r"\p{Ll}arker", include="*.py") == f"{typed}\nclosed.py\n1: marker"
    assert await grep(context, "marker", path="open.py") == typed
    assert await grep(context, "marker", path="new/only.md") == "new/only.md\n1: marker"
    assert await grep(context, "disk") == "No matches."
    assert await glob(context, "*") == ["new/only.md", "open.py", "closed.py"]


async def test_secret_files_are_left_out_unless_named_and_allowed(context, editor, project):
    write_files(project, {".env": "KEY=disk", "a.pem": "KEY", ".aws/config": "KEY", "code": "KEY"})
    (project / "innocent").symlink_to("a.pem")
    editor.type(project / ".env", "KEY=typed")
    assert await grep(context, "KEY") == "code\n1: KEY"
    assert await glob(context, "*") == ["code"]
    assert not editor.questions
    assert await grep(context, "KEY", path=".env") == ".env\n1: KEY=typed"
    editor.refuse()
    for name in (".env", "innocent"):
        with pytest.raises(RefusedError):
            await grep(context, "KEY", path=name)


async def test_a_folder_outside_the_workspace_is_searched_only_with_approval(
    context, editor, project
):
    write_files(project, {"../beside/file": "hit"})
    (project / "link").symlink_to("../beside")
    (project / "loop").symlink_to(".")
    editor.refuse()
    assert await grep(context, "hit") == "No matches."
    with pytest.raises(RefusedError):
        await grep(context, "hit", path="link")
    with pytest.raises(RefusedError):
        await glob(context, "../beside/*")


async def test_only_a_hundred_results_are_shown(context, project):
    same_age(project, {f"{number:03}": "hit\n" for number in range(150)} | {"z.pem": "hit\n"})
    rows = (await grep(context, "hit")).split("\n")
    assert rows[:-1:2] == [f"{number:03}" for number in range(100)]
    assert rows[-1].startswith("[100 of at least 101 matches")
    names = await glob(context, "[01]*")
    assert names[:-1] == rows[:-1:2] and names[-1].startswith("[100 of about 150 files")
    assert len(await glob(context, "0*")) == 100
    write_files(project, {"many": "hit\n" * 5000})
    rows = (await grep(context, "hit", path="many")).split("\n")
    assert rows[-2] == "100: hit" and rows[-1].startswith("[100 of at least")


async def test_odd_names_and_contents_survive(context, project):
    files = {
        "-flag": "hit\r\nhit\r\n",
        "a\n\nb": b"caf\xe9 hit",
        os.fsdecode(b"c\xff"): "\ufeffhit\n".encode("utf-16-le"),
        "long": "😀" * 100_000 + "hit\n",
        "middling": "é" * 1997 + "hit\n",
        "nul": b"\0hit\n",
        "z": "hit",
    }
    same_age(project, files)
    assert (await grep(context, "hit$")).split("\n") == [
        *("-flag", "1: hit", "2: hit"),
        *('"a\\n\\nb"', "1: café hit"),
        *("c\ufffd", "1: hit"),
        *("long", f"1: {'😀' * 2000}[… line cut]"),
        *("middling", f"1: {'é' * 1997}hit"),
        *("z", "1: hit"),
    ]
    assert await grep(context, "hit", path="-flag") == "-flag\n1: hit\n2: hit"
    assert await grep(context, "hit", path="nul") == "nul\n1: \0hit"


async def test_a_file_that_turns_out_binary_keeps_its_early_matches(context, project):
    same_age(project, {"late": b"hit\n" + b"x\n" * 100_000 + b"\0", "z": "hit"})
    assert await grep(context, "hit") == "late\n1: hit\nz\n1: hit"


async def test_neither_pattern_nor_environment_can_give_flags(context, project, monkeypatch):
    write_files(project, {"f": "use --files\n", "../config": "--invert-match\n"})
    monkeypatch.setenv("RIPGREP_CONFIG_PATH", str(project.parent / "config"))
    monkeypatch.setenv("PATH", "")
    assert await grep(context, "--files") == "f\n1: use --files"
    assert await grep(context, "=use") == "No matches."


@pytest.mark.parametrize(
    ("tool", "arguments", "message"),
    [
        (GREP, {"pattern": "a("}, "unclosed group"),
        (GREP, {"pattern": "a\0"}, "NUL"),
        (GREP, {"pattern": "a", "path": "scr"}, "does not exist"),
        (GREP, {"pattern": "a", "path": "fifo"}, "pipe, socket or device"),
        (GLOB, {"pattern": "*", "path": "src/f"}, "not a folder"),
        (GLOB, {"pattern": "{1..999999}"}, "alternatives"),
    ],
)
async def test_bad_arguments_say_what_is_wrong(context, project, tool, arguments, message):
    write_files(project, {"src/f": "a"})
    os.mkfifo(project / "fifo")
    with pytest.raises(ToolError, match=message):
        await call(tool, context, **arguments)


@pytest.fixture
def stuck(project, monkeypatch):
    """Make ripgrep block on an ignore file that is a pipe, and provide its process."""
    os.mkfifo(project / ".ignore")
    started = asyncio.Queue()

    class Watched(subprocess.Popen):
        def __init__(self, *arguments, **options):
            super().__init__(*arguments, **options)
            started.put_nowait(self)

    monkeypatch.setattr(subprocess, "Popen", Watched)
    return started.get


async def test_a_cancel_ends_ripgrep(context, stuck):
    searching = asyncio.create_task(grep(context, "hit"))
    process = await stuck()
    searching.cancel()
    assert await asyncio.to_thread(process.wait) < 0


async def test_a_search_that_takes_too_long_is_stopped(context, stuck, monkeypatch):
    monkeypatch.setattr(ripgrep, "TIMEOUT_SECONDS", 0.05)
    assert "[Incomplete: stopped after 0.05 s" in await grep(context, "hit")
    assert (await stuck()).returncode < 0
