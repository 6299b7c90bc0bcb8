import random

from keel.workspace.diffs import Splice, apply_splices, line_splices, unified_diff


def test_splices_turn_any_text_into_any_other():
    rng = random.Random(1)
    for _ in range(3000):
        before, after = ("".join(rng.choices("ab\n\n\r\f😀", k=rng.randrange(12))) for _ in "12")
        assert apply_splices(before, line_splices(before, after)) == after


def test_only_the_lines_that_differ_are_replaced():
    before = "".join(f"{n}\n" for n in range(10))
    after = before.replace("2\n", "two\n").replace("7\n", "")
    assert line_splices(before, after) == [Splice(4, 6, "two\n"), Splice(14, 16, "")]


def test_a_diff_counts_lines_from_the_top_of_the_file():
    before = "".join(f"{n}\n" for n in range(1, 21))
    assert unified_diff(before, before.replace("10\n", "ten\n")).split("\n") == [
        *("@@ -7,7 +7,7 @@", " 7", " 8", " 9"),
        *("-10", "+ten", " 11", " 12", " 13"),
    ]
    assert unified_diff("", "new\n") == "@@ -0,0 +1,1 @@\n+new"
    assert unified_diff(before, before) == ""


def test_large_texts_with_repeated_lines_are_spliced_correctly():
    rng = random.Random(2)
    for _ in range(60):
        kinds = rng.choice([2, 20, 2000])
        old = [f"{rng.randrange(kinds)}\n" for _ in range(rng.randrange(1000))]
        new = list(old)
        for _ in range(rng.randrange(40)):
            at = rng.randrange(len(new) + 1)
            new[at : at + rng.randrange(4)] = rng.choices(old or ["x\n"], k=rng.randrange(4))
        before, after = "".join(old), "".join(new)
        assert apply_splices(before, line_splices(before, after)) == after


def test_many_changes_among_repeated_lines_stay_one_line_each():
    before = "call(old)\n    pass\n\n" * 20_000
    splices = line_splices(before, before.replace("old", "new"))
    assert [splice.text for splice in splices] == ["call(new)\n"] * 20_000
