"""Undo after any interleaving of the agent's edits and the user's loses none of the user's text."""

import itertools
import random

from keel.changes.regions import Region, rebase_regions, record_change, revert_regions


def edited(lines, rng, names):
    start = rng.randint(0, len(lines))
    end = min(start + rng.choice([0, 0, 1, 1, 2, 4]), len(lines))
    return [*lines[:start], *itertools.islice(names, rng.choice([0, 1, 1, 3])), *lines[end:]]


def play(rng, user_share):
    lines = original = [f"original {n}\n" for n in range(rng.randint(0, 14))]
    agent, user = (map(f"{who} {{}}\n".format, itertools.count()) for who in ("agent", "user"))
    regions, anchor, deleted_by_user, history = (), "".join(lines), set(), []
    for turn in range(rng.randint(1, 9)):
        history.append("".join(lines))
        if rng.random() < user_share:
            after = edited(lines, rng, user)
            deleted_by_user |= set(lines) - set(after)
        else:
            after, before = edited(edited(lines, rng, agent), rng, agent), "".join(lines)
            regions, anchor = rebase_regions(regions, anchor, before), "".join(after)
            regions = record_change(regions, before, anchor, Region(100 * turn, turn))
        lines = after
    text = "".join(lines)
    return original, history, text, rebase_regions(regions, anchor, text), deleted_by_user


def test_without_the_user_each_turn_is_undone_exactly():
    rng = random.Random(1)
    for _ in range(1500):
        _, history, text, regions, _ = play(rng, user_share=0)
        for turn, before in reversed(list(enumerate(history))):
            text, regions, _ = revert_regions(regions, text, lambda r, t=turn: r.turn >= t)
            assert text == before
        assert regions == ()


def test_the_users_lines_survive_in_order_and_none_that_they_deleted_returns():
    rng, clean = random.Random(2), 0
    for _ in range(3000):
        original, _, text, regions, deleted = play(rng, user_share=0.5)
        undone, conflicts, _ = revert_regions(regions, text, lambda region: True)
        now, after = text.splitlines(True), undone.splitlines(True)
        not_the_agents = [line for line in now if not line.startswith("agent")]
        assert [line for line in after if line in not_the_agents] == not_the_agents
        assert not deleted & set(after)
        if not conflicts:
            clean += 1
            assert "agent" not in undone
            assert set(original) - deleted <= set(after)
    assert clean > 1000
