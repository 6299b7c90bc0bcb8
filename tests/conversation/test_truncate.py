import subprocess
import sys

import pytest

from keel.conversation.text import truncate

FAMILY = "👨\u200d👩\u200d👧"


@pytest.mark.parametrize(
    ("text", "width", "expected"),
    [
        ("", 5, ""),
        (" one\r\n\ttwo\u2028three ", 13, "one two three"),
        ("one two three", 9, "one two…"),
        ("unbreakable", 6, "unbre…"),
        ("修复登录页面的错误", 18, "修复登录页面的错误"),
        ("修复登录页面的错误", 10, "修复登录…"),
        ("修复登录页面的错误", 11, "修复登录页…"),
        ("e\u0301" * 5, 5, "e\u0301" * 5),
        ("e\u0301" * 6, 5, "e\u0301" * 4 + "…"),
        (FAMILY * 3, 5, FAMILY * 2 + "…"),
        ("\ud800" * 9, 3, "\ud800\ud800…"),
        ("ab", 1, "…"),
    ],
    ids=ascii,
)
def test_text_is_put_on_one_line_and_cut_by_display_width(text, width, expected):
    assert truncate(text, width) == expected


def test_a_huge_text_gives_a_short_line_even_if_it_has_no_width():
    assert truncate(" " * 10**6 + "字" * 10**6, 5) == "字字…"
    assert len(truncate("e" + "\u0301" * 10**6, 5)) < 200


def test_the_width_tables_are_loaded_only_when_they_can_matter():
    script = (
        "import sys; from keel.conversation.text import truncate;"
        "truncate('x' * 99, 9); truncate('caf\\xe9', 80); assert 'wcwidth' not in sys.modules"
    )
    subprocess.run([sys.executable, "-c", script], check=True)
