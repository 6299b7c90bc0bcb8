"""`apply_patch`: its syntax, where hunks land, and all or none."""

import json
import random

import pytest

from keel.conversation.errors import ToolError
from keel.conversation.parts import ToolCall
from keel.tools.editing.patch_hunks import apply_hunks
from keel.tools.editing.patch_syntax import UpdateFile, parse_patch
from keel.tools.registry import describe_call
from tests.support.harness import write_files
from tests.support.model import Call

TWINS = "class A:\n  def f():\n    x\nclass B:\n  def f():\n    x\n"
EVERYTHING = """\
*** Add File: new/c
+c
*** Update File: a
@@
-one
+1

*** Delete File: b
*** Update File: m
*** Move to: n
@@ first
-second
+2nd
*** End of File"""
FILES = {"a": b"one\r\ntwo", "b": b"b\n", "m": b"first\nsecond\n"}


def wrapped(body):
    return f"*** Begin Patch\n{body}\n*** End Patch\n"


def updated(text, hunks):
    [update] = parse_patch(wrapped(f"*** Update File: a\n{hunks}"))
    return apply_hunks(text, update.hunks, "a")[0]


def files_in(folder):
    files = (path for path in folder.rglob("*") if path.is_file())
    return {path.relative_to(folder).as_posix(): path.read_bytes() for path in files}


@pytest.fixture
def patch(harness, model, project):
    write_files(project, FILES)

    async def patch(body, *first):
        model.script(*first, Call("apply_patch", patchText=wrapped(body)), "Ok.")
        await harness.run_turn()
        return model.requests[-1].results[-1]

    return patch


@pytest.mark.parametrize(
    ("text", "hunks", "after"),
    [
        ("ab\nb\n", "-b\n+c", "ab\nc\n"),
        ("a\n\nb\n", "@@ -1,3 +1,3 @@\n a\n\n-b\n+c", "a\n\nc\n"),
        ("x\na\nx\n", "-a\n+b\n@@\n-x\n+y", "x\nb\ny\n"),
        ("x\nx", "-x\n+y\n*** End of File", "x\ny"),
        ("a\r\nb", "+c", "a\r\nb\r\nc"),
        ("", "+a", "a\n"),
        ("\ufeffa\nb\n", "+z\n a", "\ufeffz\na\nb\n"),
        ("a\nb\n", "@@ a\n+c", "a\nc\nb\n"),
        ("a\nb\nc\n", "@@ a\n-b\n+B\n@@ a\n-c\n+C", "a\nB\nC\n"),
        (TWINS, "@@ class A\n-    x\n+    y", TWINS.replace("x", "y", 1)),
        (TWINS, "@@ class B:\n@@   def f():\n-    x\n+    y", TWINS[:-2] + "y\n"),
    ],
)
def test_hunks_land_where_they_say(text, hunks, after):
    assert updated(text, hunks) == after


@pytest.mark.parametrize(
    ("text", "hunks", "message"),
    [
        (TWINS, "-    x\n+    y", "Hunk 1 of a: It matches 2 places"),
        (TWINS, "@@ def f():\n-    x\n+    y", "matches 2 places"),
        ("f\nx \ng\nx\n", "@@ f\n-x\n+y", "matches 2 places"),
        (TWINS, "@@ class C:\n-    x\n+    y", "@@ line was not found"),
        (TWINS, "-class C:\n+y", "nearest text:\n1: class A:"),
        ("a\n" * 30, "@@ a\n+b", "Too many lines"),
        ("a\nb\n", "-b\n+B\n@@\n-a\n+A", "Hunk 2 of a: Its lines are in the file, but not"),
        ("a\nb\n", "-a\n+A\n*** End of File", "but not where it says"),
        ("a\n", "-a\nb", "Line 4 of the patch"),
        ("a\n", " a", "changes no line"),
    ],
)
def test_an_ambiguous_or_unmatched_hunk_is_refused(text, hunks, message):
    with pytest.raises(ToolError, match=message):
        updated(text, hunks)


def test_a_patch_without_its_end_is_refused():
    with pytest.raises(ToolError, match="End Patch"):
        parse_patch("*** Begin Patch\n*** Add File: a\n+half")


async def test_one_patch_does_everything_and_one_undo_takes_it_back(patch, project, harness):
    (project / "m").chmod(0o750)
    message = await patch(EVERYTHING)
    assert files_in(project) == {"a": b"1\r\ntwo", "new/c": b"c\n", "n": b"first\n2nd\n"}
    assert (project / "n").stat().st_mode & 0o777 == 0o750
    assert "Updated a. The match was loose (line ends)" in message and "Moved m to n." in message
    await harness.session.undo()
    assert files_in(project) == FILES


@pytest.mark.parametrize(
    ("last", "message"),
    [
        ("*** Update File: m\n-absent\n+x", "Hunk 1 of m"),
        ("*** Update File: absent\n+x", "does not exist"),
        ("*** Delete File: absent", "does not exist"),
        ("*** Add File: m\n+x", "have not read it"),
        ("*** Delete File: m\n*** Add File: m\n+x", "have not read it"),
        ("*** Update File: m\n*** Move to: b", "already exists"),
        ("*** Update File: new/../a\n+x", "names a twice"),
        ("*** Update File: m\n*** Move to: a", "names a twice"),
        ("*** Add File: c\nx", "starting with +"),
    ],
)
async def test_one_bad_file_changes_none(patch, project, last, message):
    assert message in await patch(f"*** Update File: a\n-one\n+1\n{last}")
    assert files_in(project) == FILES


async def test_a_file_that_was_read_can_be_replaced(patch, project):
    await patch("*** Delete File: b\n*** Add File: b\n+new", Call("read", filePath="b"))
    assert (project / "b").read_text() == "new\n"


async def test_a_failure_part_way_is_rolled_back(patch, project):
    # The last file's folder is a file by the time it is written.
    message = await patch(f"{EVERYTHING}\n*** Add File: new/c/d\n+d")
    assert "were put back" in message
    assert files_in(project) == FILES


def test_the_title_of_a_patch_names_its_files():
    arguments = json.dumps({"patchText": wrapped(EVERYTHING)})
    assert (
        describe_call(ToolCall("1", "apply_patch", arguments)).title == "apply_patch new/c, a, b, m"
    )


@pytest.mark.parametrize("seed", range(5))
def test_a_mangled_patch_is_applied_or_refused_with_a_message(seed):
    rng, outcomes = random.Random(seed), set()
    lines = wrapped(EVERYTHING).splitlines()
    odd = ["", " ", "@@", "@@ \r", "+", "-", "***", "\0", "\r", "-\r", " first", "@@ one", "@@ (["]
    for _ in range(400):
        mangled = lines.copy()
        for _ in range(rng.randint(1, 4)):
            at, line = rng.randrange(len(mangled)), rng.choice(lines + odd)
            cut = line[: rng.randint(0, len(line))]
            mangled[at : at + rng.randint(0, 1)] = rng.choice([[], [line], [cut]])
        try:
            for operation in parse_patch("\n".join(mangled)):
                if isinstance(operation, UpdateFile):
                    text = "\ufeff" + FILES.get(operation.path, b"").decode()
                    assert apply_hunks(text, operation.hunks, "a")[0].startswith("\ufeff")
            outcomes.add("applied")
        except ToolError:
            outcomes.add("refused")
    assert outcomes == {"applied", "refused"}
