"""Where quoted text matches, and which bytes a replacement leaves alone."""

import random

import pytest

from keel.conversation.errors import ToolError
from keel.conversation.text import sanitize_unicode
from keel.tools.edit import replace_text
from keel.tools.editing.patch_hunks import apply_hunks
from keel.tools.editing.patch_syntax import PatchHunk


def refusal(text, old, new="new"):
    with pytest.raises(ToolError) as error:
        replace_text(text, old, new, "a")
    return str(error.value)


@pytest.mark.parametrize(
    ("text", "old", "new", "after", "loose"),
    [
        ("a \nb\na\nb\n", "a\nb", "c", "a \nb\nc\n", None),
        ("a\r\nb\nc\r\n", "a\nb\nc\n", "a\nb\nx\nc\n", "a\r\nb\nx\nc\r\n", "line ends"),
        ("a\r\nb\r\n", "\nb", "\nc", "a\r\nc\r\n", "line ends"),
        ("a\nb", "b\n", "c\n", "a\nc", None),
        ("a\nb", "b\n", "", "a", None),
        ("a\nb", "b", "b\n", "a\nb\n", None),
        ("\ufeffa\n", "\ufeffa", "b", "\ufeffb\n", None),
        ("a  \n \nb\n", "a\n\nb", "a\n\nc", "a  \n \nc\n", "trailing space"),
        ("ab\na\n", "a ", "c", "ab\nc\n", "trailing space"),
        ("\tif a:\n\t\tb\n", "    if a:\n        b", "    if a:\n        if c:\n            b",
         "\tif a:\n\t\tif c:\n\t\t\tb\n", "indentation"),
        ("\ta\n", "  a", "  a\n    b", "\ta\n\t\tb\n", "indentation"),
        ("    a\n", "\ta", "\ta\n\t\tb", "    a\n        b\n", "indentation"),
        ("        a\n", "    a", "    a\n\n    b", "        a\n\n        b\n", "indentation"),
        ("a\n  b\n", "  a\n    b", "  a\n    c", "a\n  c\n", "indentation"),
        ("    a\n", "a", "a\n    b", "    a\n    b\n", None),
        ("“a”\nb\n", '"a"\nb', '"a"\nc', "“a”\nc\n", "typographic punctuation"),
        ('f("“a” — b")', '"a" - b")', '"a" - c")', 'f("“a” — c")', "typographic punctuation"),
        ('f("a")', "f(“a”)", "g(“a”)", 'g("a")', "typographic punctuation"),
        ("caf\udce9 = 1", "caf\ufffd = 1", "caf\ufffd = 2", "caf\udce9 = 2",
         "bytes that are not UTF-8"),
    ],
)  # fmt: skip
def test_the_new_text_fits_the_file_and_the_result_says_how(text, old, new, after, loose):
    note = f" The match was loose ({loose}); the new text follows the file." if loose else ""
    assert replace_text(text, old, new, "a") == (after, f"Edited a.{note}")


@pytest.mark.parametrize(
    ("text", "old", "new", "message"),
    [
        ("aaa", "aa", "b", "matches 2 places"),
        ("a\nb\na\r\nb\n", "a\nb", "c", "matches 2 places"),
        ("  a\n  b\n\ta\n\tb\n", "a\nb", "c", "See lines 1, 3:\n1:   a\n2:   b\n--\n2: "),
        ("if a:\n    b\nc\n", "if a:\n    b\n    c", "d", "not found"),
        ("a  b\n", "a b", "c", "not found"),
        ("a\n\nb\n", "a\nb", "c", "not found"),
        ("café\n", "caf\ufffd", "c", "not found"),
        ("", "a", "b", "Nothing in the file is close"),
        ("a\n", "    a", "  b", "Use the file's own indentation"),
        ("\udce9\n", "\ufffd", "\ufffd \ufffd", "would lose them"),
        ("a\r\n", "a\r\n", "a\n", "are the same"),
    ],
)
def test_nothing_is_guessed(text, old, new, message):
    assert message in refusal(text, old, new)


def test_matching_ends_with_another_middle_show_the_nearest_text():
    text = "other\n" * 50 + "def total():\n    count = 1\n    return count\n"
    message = refusal(text, "def total():\n    count = 2\n    return count")
    assert message.endswith("50: other\n51: def total():\n52:     count = 1\n53:     return count")


def test_what_is_shown_is_bounded_and_holds_the_line_that_differs():
    lines = [f"line{n} {'x' * 500}\n" for n in range(100)]
    message = refusal("".join(lines), "".join([*lines[:70], "wrong\n", *lines[71:]]))
    assert "71: line70" in message and len(message) < 3000
    assert len(refusal("".join(lines), "x\n")) < 3500


def test_replace_all_fits_each_place_and_skips_overlaps():
    assert replace_text("aaa", "aa", "b", "a", replace_all=True)[0] == "ba"
    assert replace_text("a\nb", "\n", ",", "a", replace_all=True)[0] == "a,b"
    after, _ = replace_text("  a\n  b\n\ta\r\n\tb\r\n", "a\nb", "a\nc", "a", replace_all=True)
    assert after == "  a\n  c\n\ta\r\n\tc\r\n"


@pytest.mark.parametrize("seed", range(10))
def test_a_change_to_one_word_leaves_every_other_byte(seed):
    rng = random.Random(seed)
    for _ in range(40):
        unit = rng.choice(["\t", "    "])
        marks = ["", "“q”", "it\u2019s", "\udce9", "😀", "\x0c.", "\u2028.", "a\rb", "\\1$(["]
        rows = [(rng.randint(1, 3), f"w{n}. {rng.choice(marks)};") for n in range(8)]
        text = rng.choice(["", "\ufeff"]) + "".join(
            unit * depth + body + rng.choice(["", " ", "\t"]) + rng.choice(["\n", "\r\n"])
            for depth, body in rows
        )
        text = text.rstrip("\r\n") if rng.random() < 0.5 else text
        first, changed, last = sorted(rng.choices(range(8), k=3))
        plain, less = str.maketrans("“”\u2019", '""\''), rng.randint(0, 1)
        quoted = [
            "    " * (depth - less) + sanitize_unicode(body).translate(plain) + "\n"
            for depth, body in rows[first : last + 1]
        ]
        old = "".join(quoted)
        new = old.replace(f"w{changed}.", "new.")
        # Only the changed line's own trailing space is the model's to drop.
        head, tail = text.split(f"w{changed}.")
        rest, _, tail = tail.partition(";")
        tail = tail.lstrip(" \t")
        expected = f"{head}new.{rest};{tail}"
        assert replace_text(text, old, new, "a")[0] == expected
        assert apply_hunks(text, [PatchHunk(old=old, new=new)], "a")[0] == expected


@pytest.mark.parametrize("seed", range(5))
def test_any_quote_is_applied_or_refused_and_an_exact_one_is_plain_replacement(seed):
    rng = random.Random(seed)

    def some(most):
        pieces = ["a", "b", " ", " ", "\t", "\n", "\n", "\r\n", "\r", '"', "“", "\ufffd"]
        return "".join(rng.choices(pieces, k=rng.randint(1, most)))

    for _ in range(600):
        text, old, new = some(20), some(4), some(4)
        try:
            after, message = replace_text(text, old, new, "a")
        except ToolError:
            continue
        if message == "Edited a." and old in text and "\r" not in text + new:
            assert after == text.replace(old, new)
