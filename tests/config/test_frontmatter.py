import random

import pytest
import yaml

from keel.config.frontmatter import FrontmatterError, MarkdownDocument, split_frontmatter


def parsed(written):
    return split_frontmatter(f"---\n{written}\n---\nBody.\n")


@pytest.mark.parametrize("text", ["", "Text.\n---\na: b\n---\n", "----\na: b\n----\n"])
def test_without_frontmatter_all_is_body(text):
    assert split_frontmatter(text) == MarkdownDocument({}, {}, text, 0)


def test_lines_count_from_the_top_of_the_file_and_the_body_keeps_its_rules():
    document = split_frontmatter("\n \n--- \na: b\n\nc:\n  - d\n---\t\nOne.\n---\nTwo.")
    assert document == MarkdownDocument(
        {"a": "b", "c": ["d"]}, {"a": 3, "c": 5}, "One.\n---\nTwo.", 8
    )


def test_frontmatter_and_body_may_be_empty():
    assert split_frontmatter("---\n---") == MarkdownDocument({}, {}, "", 1)


@pytest.mark.parametrize(
    "value",
    [
        *("no", "1.0", "007", "null", "2024-01-02", "Deploy: staging first", "It's this: that"),
        *("Use for:", "**/*.ts", "*rc", "{src,lib}/**", "!**/*.test.ts", "@team only", "`x` it"),
        *("[file] [flags]", '"Ship" means deploy', "Fix bug #12 first", "a --- b"),
    ],
)
def test_a_value_is_the_text_that_was_written(value):
    assert parsed(f"a: {value}\nb: c").fields == {"a": value, "b": "c"}


@pytest.mark.parametrize(
    ("written", "value"),
    [
        ("a:\n  - *.py\n  - src/**\n  - **/x # All.", ["*.py", "src/**", "**/x"]),
        ("a:\n- *.py\n- !b.py", ["*.py", "!b.py"]),
        ("a:\n\xa0\xa0b:\xa0c", {"b": "c"}),
        ("a: One\n  and two: three", "One and two: three"),
        ("a:\n  b: c: d\n  e: f", {"b": "c: d", "e": "f"}),
    ],
)
def test_nested_and_long_values_are_repaired_too(written, value):
    assert parsed(written).fields == {"a": value}


@pytest.mark.parametrize(
    "written",
    [
        "a: |\n  b: c: d\n\n  # Heading\n  - *.py\n  e: f: g",
        "a: >-\n  Use when: asked",
        "a: b # Note: c",
        "a: &x b\nc: *x",
        "a: &x\n  b: c\nd: *x",
        'a: {"b": {"c": [d]}, "e": f}',
        'a: ["[bc]/*.ts", "d]e"]',
        "a:\n  - b: c\n    d: e",
        'a: "b: c\n  d: e: f" # Note.',
    ],
)
def test_valid_yaml_is_left_as_it_is(written):
    assert parsed(written).fields == yaml.load(f"{written}\n", yaml.BaseLoader)


@pytest.mark.parametrize(
    ("written", "line", "cause"),
    [
        ("a: b\nc: [d\ne: f", 2, "flow sequence"),
        ('a: b\nc: "d\ne: f', 2, "quoted scalar"),
        ("a: b\nwords\nc: d", 2, "expected ':'"),
        ("a:\n\t- b", 2, "cannot start any token"),
        ("a: é\nb: \x07", 2, "control characters"),
        ("a: b\na: c", 2, "given twice"),
        ("a: " + "[" * 20 + "]" * 20, 1, "nested over"),
        ("- a", 1, "key: value"),
        ("a: &a [*a]", 1, "recursive"),
        pytest.param("a: " + "[" * 60_000, 1, "nest", id="deep"),
        pytest.param("a: " + "b" * 70_000, 0, "characters long", id="long"),
        pytest.param(
            "\n".join(f"k{n}: &k{n} [{f'*k{n - 1},' * 9 if n else 'x'}]" for n in range(30)),
            *(3, "aliases"),
            id="aliases",
        ),
    ],
)
def test_what_is_beyond_repair_is_refused_with_its_line(written, line, cause):
    with pytest.raises(FrontmatterError, match=cause) as raised:
        parsed(written)
    assert raised.value.line == line


def test_frontmatter_that_never_ends_is_refused():
    with pytest.raises(FrontmatterError, match="no closing") as raised:
        split_frontmatter("\n---\na: b\nBody.")
    assert raised.value.line == 1


def test_fields_are_read_as_text_or_as_flags():
    document = parsed("a: True\nb: no\nc: [d]\ne: maybe")
    assert [document.get_flag(name) for name in "abz"] == [True, False, False]
    with pytest.raises(FrontmatterError, match="`c` has to be text"):
        document.get_text("c")
    with pytest.raises(FrontmatterError, match="`e` has to be true or false"):
        document.get_flag("e")


def test_any_text_is_either_read_or_refused_with_a_line_of_its_own():
    pieces = [*"[]{}\"'*&!#|>?,\t\n\ud800", "a", "a: ", "\nb: ", "\n  ", "- ", " ", ": "]
    chance = random.Random(1)
    for _ in range(3000):
        written = "".join(chance.choices(pieces, k=chance.randrange(12)))
        try:
            assert parsed(written).body == "Body.\n"
        except FrontmatterError as error:
            assert error.line <= written.count("\n") + 2
