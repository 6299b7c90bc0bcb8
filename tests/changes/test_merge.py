"""Taking changes back out of lines that others have edited. Each letter stands for a line."""

import random
from itertools import pairwise

import pytest

from keel.changes.merge import Rewinder, TextChange, apply_reversals, parts_of
from tests.survival.sizes import SEED, size


def rewind(versions, current):
    """Takes back each `(before, after)`, the last first. Returns None for a conflict."""
    rewinder = Rewinder(current)
    for id, (before, after) in reversed(list(enumerate(versions))):
        rewinder.take_back(TextChange(id, before, after, parts_of(before, after)))
    assert apply_reversals(current, rewinder.reversals) == rewinder.lines
    return None if any(reversal.is_conflict for reversal in rewinder.reversals) else rewinder.lines


@pytest.mark.parametrize(
    ("before", "after", "current", "undone"),
    [
        pytest.param("abc", "aBc", "ABC", "AbC", id="both neighbours edited"),
        pytest.param("abc", "aBc", "axByc", "axbyc", id="lines added on both sides"),
        pytest.param("abcd", "aBcd", "aBd", "abd", id="one neighbour deleted"),
        pytest.param("abc", "ac", "AC", "AbC", id="neighbours of a deletion edited"),
        pytest.param("abc", "aBc", "abcx", "abcx", id="already undone by hand"),
        pytest.param("abbc", "abc", "xabbc", "xabbc", id="a repeated line put back by hand"),
        pytest.param("a", "a  X", "a  y  X", "a  y", id="a like block added above"),
        pytest.param("a", "B", "Bx", "ax", id="a line added to a file of one line"),
        pytest.param("abc", "ac", "xy", None, id="both neighbours replaced"),
        pytest.param("abc", "ab", "xyz", None, id="only the edge of the file is left"),
        pytest.param("abc", "aBc", "axc", None, id="the same line edited"),
        pytest.param("ac", "aXYc", "aXzYc", None, id="a line added inside"),
        pytest.param("abcde", "abCde", "aCe", None, id="the code around it removed"),
        pytest.param("abcde", "abde", "ae", None, id="the code around a deletion removed"),
        pytest.param("abcd", "abd", "ad", None, id="the rest of a shortened block removed"),
        pytest.param("abc", "ac", "axc", None, id="other lines in a deletion's place"),
        pytest.param("abc", "aBc", "aBbc", None, id="the old line put back beside the new"),
    ],
)
def test_what_is_a_conflict(before, after, current, undone):
    assert rewind([(list(before), list(after))], list(current)) == (undone and list(undone))


@pytest.mark.parametrize(
    ("before", "current", "is_merged"),
    [
        ("alpha|beta|gone", "Totally|other|text", False),
        ("def f():|    a()|    gone|    b()", "def f():|  a()|  b()", False),
        ("def f():|    gone|    b()", "def f():|  b()", False),
        ("def f():|    a()|    gone|    b()", "def f():|    a(1)|    b()  # And why.", True),
        ("def f():|    gone|    b()", "def f():|    if c:|        b()", True),
    ],
)
def test_a_deleted_line_returns_only_among_lines_that_it_knows(before, current, is_merged):
    lines = before.split("|")
    after = [line for line in lines if "gone" not in line]
    assert (rewind([(lines, after)], current.split("|")) is not None) == is_merged


def mutate(chance, lines, new_line):
    start = chance.randint(0, len(lines))
    added = [new_line() for _ in range(chance.randint(0, 3))]
    return [*lines[:start], *added, *lines[start + chance.randint(0, 3) :]]


def test_any_series_of_changes_is_taken_back_exactly_even_among_repeated_lines():
    chance = random.Random(SEED)
    for _ in range(size(500, 50_000)):
        versions = [chance.choices("ab ", k=chance.randint(0, 12))]
        for _ in range(chance.randint(1, 5)):
            versions.append(mutate(chance, versions[-1], lambda: chance.choice("abc ")))
        changes = list(pairwise(versions))
        assert rewind(changes, versions[-1]) == versions[0]
        assert rewind(changes[:1], versions[0]) == versions[0]


def test_a_clean_merge_keeps_the_users_lines_and_none_of_the_agents():
    chance, numbers, merged = random.Random(SEED), iter(range(10**9)), 0
    for _ in range(rounds := size(1000, 100_000)):
        original = lines = [f"old {n}" for n in range(20)]
        changes, users, deleted_by_user = [], set(), set()
        for _ in range(chance.randint(2, 6)):
            author = chance.choice(["agent", "user"])
            new = mutate(chance, lines, lambda author=author: f"{author} {next(numbers)}")
            if author == "agent":
                changes.append((lines, new))
            else:
                users |= set(new) - set(lines)
                deleted_by_user |= set(lines) - set(new)
            lines = new
        if (undone := rewind(changes, lines)) is not None:
            merged += 1
            assert sorted(undone) == sorted({*original, *users} - deleted_by_user)
            kept = [line for line in undone if line in original]
            assert kept == [line for line in original if line in kept]
    assert merged > rounds / 3
