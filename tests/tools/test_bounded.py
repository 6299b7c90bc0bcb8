import random
import re

import pytest

from keel.locations import data_folder
from keel.tools import truncation as bounding
from keel.tools.tool import ToolOutcome
from keel.tools.truncation import OutputSpool, truncate_output
from tests.support.tools import tool_context

NUMBERS = "".join(f"{number}\n" for number in range(1, 101))


@pytest.mark.parametrize("text", ["", "a\nb\nc\n", "é" * 150])
def test_text_within_the_limits_is_left_alone(project, text):
    context = tool_context(project, lines=3, size=300)
    assert truncate_output(text, context) == ToolOutcome(text)
    assert not context.outputs.folder.exists()


def test_long_text_becomes_head_and_tail_and_a_managed_file(project):
    context = tool_context(project, lines=5)
    output = truncate_output(NUMBERS, context)
    path = context.outputs.folder / output.output
    note = f"[Cut: 281 bytes, lines 3-98. To see them, read (offset, limit) or grep {path}]"
    assert output.text == f"1\n2\n{note}\n99\n100\n"
    assert path.read_text() == NUMBERS


def test_any_text_fits_and_is_cut_between_characters(project):
    chance = random.Random(1)
    for _ in range(300):
        lines, size = chance.randint(1, 30), chance.randint(400, 900)
        context = tool_context(project, lines=lines, size=size)
        weights = [20, 5, 20, chance.choice([0, 0.2, 5, 60])]
        text = "".join(chance.choices("aé😀\n", weights, k=chance.randint(0, 1500)))
        with OutputSpool(context) as spool:
            step = chance.randint(1, 700)
            for start in range(0, len(text), step):
                spool.write(text[start : start + step])
            output = spool.finish()
        assert len(output.text.encode()) <= size
        assert output.text.removesuffix("\n").count("\n") < lines
        if output.output is None:
            assert output.text == text
            continue
        head, tail = re.split(r"\n?\[Cut.*\]\n?", output.text)
        assert text.startswith(head) and text.endswith(tail)
        assert (context.outputs.folder / output.output).read_bytes() == text.encode()


def test_one_long_line_shows_both_of_its_ends(project):
    text = truncate_output(f"start{'x' * 100_000}end", tool_context(project)).text
    assert text.startswith("startxx") and text.endswith("xxend") and "lines 1-1" in text


def test_lone_surrogates_are_replaced(project):
    assert truncate_output("a\ud83d", tool_context(project)).text == "a\ufffd"


def test_the_result_is_given_even_if_the_file_cannot_be_written(project):
    data_folder().mkdir(parents=True)
    (data_folder() / "outputs").write_text("in the way")
    output = truncate_output(NUMBERS, tool_context(project, lines=3))
    note = "[Cut: 286 bytes, lines 2-99. They could not be saved: Not a directory]"
    assert output == ToolOutcome(f"1\n{note}\n100\n")


def test_endless_output_does_not_fill_the_disk(project, monkeypatch):
    monkeypatch.setattr(bounding, "MAX_SAVED_BYTES", 400)
    context = tool_context(project, lines=3)
    with OutputSpool(context) as spool:
        spool.write(NUMBERS)
        spool.write(NUMBERS)
        output = spool.finish()
    assert output.output is None and "could not be saved: the output is over" in output.text
    assert not list(context.outputs.folder.iterdir())
