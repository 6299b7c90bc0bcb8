import random

from keel.workspace.diffs import Splice, changed_lines, spliced, unified


def test_splices_turn_any_text_into_any_other():
    rng = random.Random(1)
    for _ in range(3000):
        before, after = ("".join(rng.choices("ab\n\n\r\f😀", k=rng.randrange(12))) for _ in "12")
        assert spliced(before, changed_lines(before, after)) == after


def test_only_the_lines_that_differ_are_replaced():
    before = "".join(f"{n}\n" for n in range(10))
    after = before.replace("2\n", "two\n").replace("7\n", "")
    assert changed_lines(before, after) == [Splice(4, 6, "two\n"), Splice(14, 16, "")]


def test_a_diff_counts_lines_from_the_top_of_the_file():
    before = "".join(f"{n}\n" for n in range(1, 21))
    assert unified(before, before.replace("10\n", "ten\n")).split("\n") == [
        *("@@ -7,7 +7,7 @@", " 7", " 8", " 9"),
        *("-10", "+ten", " 11", " 12", " 13"),
    ]
    assert unified("", "new\n") == "@@ -0,0 +1,1 @@\n+new"
    assert unified(before, before) == ""
