from random import Random

import pytest
from lsprotocol.types import Position, Range

from keel.lsp.edits import text_edits
from keel.lsp.positions import Lines
from tests.support.positions import (
    ENCODINGS,
    apply_edits,
    awkward_text,
    offsets,
    position_at,
    range_at,
)

each_encoding = pytest.mark.parametrize("encoding", ENCODINGS)


@pytest.mark.parametrize(("encoding", "column"), [("utf-8", 6), ("utf-16", 3), ("utf-32", 2)])
def test_columns_count_in_the_agreed_units(encoding, column):
    lines = Lines("a\f\u2028\né🙂x", encoding)
    assert lines.position(6) == Position(1, column)
    assert lines.offset(Position(1, column)) == 6


@pytest.mark.parametrize(
    ("text", "position", "offset"),
    [
        ("abc", Position(0, 99), 3),
        ("é\r\nb", Position(0, 99), 1),
        ("abc\n", Position(1, 0), 4),
        ("abc", Position(7, 2), 3),
        ("", Position(0, 2**31 - 1), 0),
        ("a🙂b", Position(0, 2), 1),
    ],
)
def test_a_position_that_is_no_place_means_the_one_before_it(text, position, offset):
    assert Lines(text, "utf-16").offset(position) == offset


def test_a_byte_that_is_not_utf8_counts_as_one():
    assert Lines("\udcffx", "utf-8").offset(Position(0, 1)) == 1


@each_encoding
def test_any_run_of_changes_keeps_both_sides_in_step(encoding):
    random = Random(1)
    for _ in range(60):
        text = awkward_text(random)
        lines = Lines(text, encoding)
        for _ in range(15):
            start, end = sorted(random.choices(offsets(text), k=2))
            new = awkward_text(random, 5)
            lines.replace(*lines.span(range_at(text, start, end, encoding)), new)
            text = text[:start] + new + text[end:]
            assert lines.text == text
            probe = random.choice(offsets(text))
            assert lines.position(probe) == position_at(text, probe, encoding)


def test_a_keystroke_does_not_read_the_lines_above_it_again(monkeypatch):
    lines = Lines("x = 1\n" * 50_000, "utf-16")
    lines.offset(Position(40_000, 0))
    further, read = lines._further, []
    monkeypatch.setattr(lines, "_further", lambda: (read.append(at) or at for at in further()))
    for column in range(10):
        here = Position(40_000, column)
        lines.replace(*lines.span(Range(here, here)), "y")
    assert lines.text.split("\n")[40_000] == "y" * 10 + "x = 1"
    assert len(read) <= 10


@each_encoding
def test_edits_turn_any_text_into_any_other(encoding):
    random = Random(2)
    for _ in range(400):
        before = after = awkward_text(random)
        for _ in range(random.randrange(4)):
            start, end = sorted(random.choices(range(len(after) + 1), k=2))
            after = after[:start] + awkward_text(random, 5) + after[end:]
        assert apply_edits(before, text_edits(before, after, encoding), encoding) == after


def test_edits_hold_only_the_characters_that_differ():
    edits = text_edits("é = 1\nkeep\ny = 2\n", "é = 10\nkeep\ny = 3\n", "utf-8")
    assert [(edit.range, edit.new_text) for edit in edits] == [
        (Range(Position(0, 6), Position(0, 6)), "0"),
        (Range(Position(2, 4), Position(2, 5)), "3"),
    ]


def test_lines_are_appended_before_the_final_line_end():
    (edit,) = text_edits("a\r\n", "a\r\nb\r\n", "utf-16")
    assert (edit.range.start, edit.new_text) == (Position(0, 1), "\r\nb")
