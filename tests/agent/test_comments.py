import pytest

from keel.agent.prompting.comments import find_comment_at, without_comment


@pytest.mark.parametrize(
    ("text", "words", "left"),
    [
        ("a\n  # keel: add retries\nb\n", "add retries", "a\nb\n"),
        ("\ufeff#keel:go\r\n# on\r\nb\r\n", "go\non", "\ufeffb\r\n"),
        ("// Keel: one\n//   two\n//\n// other\n", "one\ntwo", "//\n// other\n"),
        ("# keel: one\n  # deeper\n", "one", "  # deeper\n"),
        ("# keel: one\n# keel: two\n", "one", "# keel: two\n"),
        ("# keel: one\n#include <a>\n", "one", "#include <a>\n"),
        ("x = 1  # keel: don't\n# other\n", "don't", "x = 1\n# other\n"),
        ('f("a") -- keel: say "b"', 'say "b"', 'f("a")'),
        (";; keel: lisp\n", "lisp", ""),
        ("% keel: tex\n", "tex", ""),
        ('" keel: vim\n', "vim", ""),
        ("REM keel: batch\n", "batch", ""),
        ("/// keel: /review @a.rs\n", "/review @a.rs", ""),
        ("a\n/**\n * keel: one\n * *two*\n */\nb\n", "one\n*two*", "a\nb\n"),
        ("f(a, /* keel: rename */ b)\n", "rename", "f(a, b)\n"),
        ("  /* keel: rename */ b\n", "rename", "  b\n"),
        ("<!-- keel: one\n  two -->\n<p>\n", "one\ntwo", "<p>\n"),
        ("  {/* keel: jsx */}\n", "jsx", ""),
        ("--[[ keel: lua ]]\n", "lua", ""),
        ("(* keel: ml *)\n", "ml", ""),
    ],
)
def test_a_comment_is_read_and_removed(text, words, left):
    comment = find_comment_at(text, text.lower().index("keel:"))
    assert comment.words == words
    assert without_comment(text, words, comment.start) == left


@pytest.mark.parametrize(
    "text",
    [
        "keel: a key",
        "# keel:",
        "# about keel: it works",
        "# keel:///s/transcript.md",
        'x = "a # keel: in a string"',
        '"keel: a string",',
        "/* keel: never closed",
        "http://keel: 80",
    ],
)
def test_other_text_is_no_request(text):
    assert find_comment_at(text, 0) is None


def test_it_is_found_from_each_of_its_lines_and_no_other():
    text = "a\n# keel: one\n# two\nb\n"
    found = [offset for offset in range(len(text) + 1) if find_comment_at(text, offset)]
    assert found == list(range(text.index("#"), text.index("b")))


def test_the_nearer_of_two_identical_comments_is_removed():
    text = "# keel: fix\na\n# keel: fix\nb\n"
    assert without_comment(text, "fix", near=12) == "# keel: fix\na\nb\n"
    assert without_comment(text, "other", near=0) == text
