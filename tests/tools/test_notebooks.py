"""Notebooks are read and edited as cells, and stay valid."""

import json
import random
import re

import nbformat
import pytest
from nbformat import v4

from keel.api import HunkFilter
from tests.support.calls import edit, overwrite, patch, read
from tests.support.harness import write_files
from tests.support.model import Call

NAME = "study.ipynb"
CELLS = """\
# %% [markdown] id=title
# Café
# %% [code] id=sum
x = 1
print("total", x)
# %% [output]
total 1
<Figure>
[image/png]
# %% [code] id=last
x
"""


def notebook():
    outputs = [
        v4.new_output("stream", text="total 1\n"),
        v4.new_output("display_data", {"image/png": "iVBORw0KGgo=", "text/plain": "<Figure>"}),
    ]
    code = v4.new_code_cell('x = 1\nprint("total", x)', id="sum", outputs=outputs)
    code.update(execution_count=3, metadata={"tags": ["slow"]})
    cells = [v4.new_markdown_cell("# Café", id="title"), code, v4.new_code_cell("x", id="last")]
    return v4.new_notebook(cells=cells, metadata={"owner": "lab"})


def saved(document):
    """Return the text that Jupyter would save."""
    return nbformat.writes(document) + "\n"


def valid(path):
    document = json.loads(path.read_text("utf-8-sig"))
    assert not list(nbformat.validator.iter_validate(document))
    return document


def sources(path):
    return ["".join(cell["source"]) for cell in valid(path)["cells"]]


@pytest.fixture
def file(project):
    write_files(project, {NAME: saved(notebook())})
    return project / NAME


async def test_read_and_grep_show_the_same_cells(run_calls, file):
    note, *rows = (await run_calls(read(NAME))).split("\n")
    assert "notebook" in note
    assert rows == [f"{number}: {line}" for number, line in enumerate(CELLS.splitlines(), 1)]
    for pattern in ("print", r'^print\("total"'):
        assert await run_calls(Call("grep", pattern=pattern)) == f'{NAME}\n5: print("total", x)'
    assert await run_calls(Call("grep", pattern="iVBOR")) == "No matches."


@pytest.mark.parametrize(
    "change",
    [
        edit("x = 1\nprint", 'x = "\\n"\ny = 2\nprint', NAME),
        patch(f"*** Update File: {NAME}", "-x = 1", '+x = "\\n"', "+y = 2"),
        overwrite(CELLS.replace("x = 1", 'x = "\\n"\ny = 2'), NAME),
        overwrite(
            re.sub(r"(?s)# %% \[output.*?png]\n", "", CELLS).replace("x = 1", 'x = "\\n"\ny = 2'),
            NAME,
        ),
    ],
)
async def test_an_edit_changes_one_cell_as_jupyter_would(harness, run_calls, file, change):
    await run_calls(read(NAME), change)
    expected = notebook()
    expected.cells[1].source = 'x = "\\n"\ny = 2\nprint("total", x)'
    assert file.read_text() == saved(expected)
    await harness.session.undo()
    assert file.read_text() == saved(notebook())


async def test_cells_are_added_removed_and_converted(run_calls, file):
    await run_calls(
        edit("# %% [code] id=last\nx\n", "# %% [code]\nnew()\n# %% [markdown] id=last\nx\n", NAME),
        edit("# %% [markdown] id=title\n# Café\n", "", NAME),
    )
    assert sources(file) == ['x = 1\nprint("total", x)', "new()", "x"]
    assert [cell["cell_type"] for cell in valid(file)["cells"]] == ["code", "code", "markdown"]


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        (edit("[image/png]\n", "[image/png]\nlost()\n", NAME), "read-only"),
        (edit("id=last", "id=sum", NAME), "Two cells"),
        (edit("id=last", "id=other", NAME), "No cell"),
        (edit("# %% [markdown] id=title\n", "", NAME), "written as cells"),
        (overwrite(saved(v4.new_notebook()), NAME), "not as JSON"),
        (overwrite('{"cells": [}', "new.ipynb"), "not be a valid notebook"),
        (overwrite('{"cells": [{}], "nbformat": 4, "nbformat_minor": 5}', "new.ipynb"), "valid"),
    ],
)
async def test_a_change_that_would_lose_something_is_refused(run_calls, file, change, cause):
    assert cause in await run_calls(read(NAME), change)
    assert [path.read_text() for path in file.parent.iterdir()] == [saved(notebook())]


@pytest.mark.parametrize(
    "content",
    ["# %% [code]\nx = 1\n", saved(v4.new_notebook(cells=[v4.new_code_cell("x = 1")]))],
    ids=["cells", "json"],
)
async def test_a_new_notebook_is_written_as_cells_or_as_json(run_calls, project, content):
    await run_calls(overwrite(content, NAME))
    assert sources(project / NAME) == ["x = 1"]


@pytest.mark.parametrize(
    "dump",
    [
        lambda document: json.dumps(document, indent=2),
        lambda document: json.dumps(document),
        lambda document: "\ufeff" + json.dumps(document, indent="\t").replace("\n", "\r\n"),
    ],
    ids=["two spaces", "one line", "windows"],
)
async def test_another_programs_layout_and_an_older_format_are_kept(run_calls, project, dump):
    document = json.loads(saved(notebook())) | {"nbformat_minor": 2}
    for cell in document["cells"]:
        del cell["id"]
    write_files(project, {NAME: dump(document)})
    await run_calls(edit("# Café", "# Thé\n# %% [code]\n", NAME))
    assert sources(project / NAME) == ["# Thé", "", 'x = 1\nprint("total", x)', "x"]
    if "\n" in dump(document):
        document["cells"][0]["source"] = ["# Thé"]
        document["cells"].insert(1, valid(project / NAME)["cells"][1])
        assert (project / NAME).read_bytes().decode() == dump(document)


async def test_a_line_that_looks_like_a_marker_stays_in_its_cell(run_calls, project):
    cells = [v4.new_code_cell("# %% [markdown]\nx = 1\n", id="a")]
    write_files(project, {NAME: saved(v4.new_notebook(cells=cells))})
    await run_calls(edit("x = 1", "x = 2", NAME))
    assert sources(project / NAME) == ["# %% [markdown]\nx = 2\n"]


async def test_a_damaged_notebook_can_be_repaired_as_text(run_calls, file):
    file.write_text(saved(notebook()).replace('"owner"', "<<<<<<<"))
    assert "shown as JSON" in await run_calls(read(NAME))
    await run_calls(edit("<<<<<<<", '"owner"', NAME))
    assert file.read_text() == saved(notebook())


async def test_a_revert_that_would_break_the_notebook_is_a_conflict(harness, run_calls, project):
    write_files(project, {NAME: saved(notebook())})
    await run_calls(edit("[code] id=last", "[markdown] id=last", NAME))
    edited = (project / NAME).read_text()
    review = harness.keel.changes
    first, *_ = await review.hunks(project / NAME)
    [conflict] = (await review.revert(HunkFilter(path=NAME, hunk=first.id))).conflicts
    assert "valid notebook" in conflict.message
    assert (project / NAME).read_text() == edited
    assert (await review.revert(HunkFilter(path=NAME))).conflicts == ()
    assert (project / NAME).read_text() == saved(notebook())


@pytest.mark.parametrize("seed", range(4))
async def test_undo_after_the_user_moves_cells_leaves_a_valid_notebook(
    harness, run_calls, project, seed
):
    write_files(project, {NAME: saved(notebook())})
    retyped = edit("[code] id=last", "[markdown] id=last", NAME)
    await run_calls(retyped, edit("# %% [markdown] id=title\n# Café\n", "", NAME))
    document = nbformat.read(project / NAME, 4)
    document.cells.append(v4.new_code_cell("mine", id="mine"))
    random.Random(seed).shuffle(document.cells)
    write_files(project, {NAME: saved(document)})
    await harness.session.undo()
    assert "mine" in [cell["id"] for cell in valid(project / NAME)["cells"]]


async def test_the_repair_of_a_notebook_can_be_undone(harness, run_calls, project):
    damaged = saved(notebook()).replace('"nbformat": 4,', '"nbformat": 4')
    write_files(project, {NAME: damaged})
    await run_calls(edit('"nbformat": 4', '"nbformat": 4,', NAME))
    valid(project / NAME)
    assert (await harness.session.undo()).conflicts == ()
    assert (project / NAME).read_text() == damaged
