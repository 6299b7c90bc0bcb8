"""Mentions, rule imports and the transcript agree on what is code."""

import random
import subprocess
import sys

import pytest
from markdown_it import MarkdownIt

from keel.agent.prompting.mention_syntax import parse_mentions
from keel.context.rules.imports import Import, find_imports
from keel.conversation.markdown import close_open_fences


def found_in(text):
    names = [mention.name for mention in parse_mentions(text)]
    assert [found.target for found in find_imports(text)] == names
    return names


@pytest.mark.parametrize(
    "text",
    [
        "- ```\n  @no.md\n\n  ```\n@yes.md",
        "1. ~~~py\n   @no.md\n   ~~~\n2. @yes.md",
        "- Item\n  ```\n  @no.md\n- @yes.md",
        "> ```\n> @no.md\n\n@yes.md",
        "```\n> ```\n@no.md\n```\n@yes.md",
        "```\n- ```\n@no.md\n```\n@yes.md",
        "<example>\n~~~\n@no.md\n~~~\n</example>\n@yes.md",
        "`one\n@no.md two` @yes.md",
        "- a ` tick\n- @yes.md and a ` tick",
        "- Item\n\n    @yes.md",
        "~~~\r@no.md\r~~~\r@yes.md",
    ],
)
def test_only_what_is_outside_code_counts(text):
    assert found_in(text) == ["yes.md"]


def test_indentation_is_code_in_a_rule_file_but_not_in_a_prompt():
    text = "\n    Fix @a.md\n    ~~~\n    @b.md\n    ~~~\n"
    assert [mention.name for mention in parse_mentions(text)] == ["a.md"]
    assert list(find_imports(text)) == []


def test_an_import_keeps_its_line_after_a_span_of_several_lines():
    assert list(find_imports("`a\nb\nc` @a.md\n@b.md", 10)) == [
        Import("a.md", 12),
        Import("b.md", 13),
    ]


@pytest.mark.parametrize(
    ("text", "closing"),
    [("````\n```", "\n````"), ("- ```\n  a\n  ```", ""), ("> 1. ~~~\n>    a", "\n>    ~~~")],
)
def test_only_an_open_fence_is_closed(text, closing):
    assert close_open_fences(text) == text + closing


def test_text_with_closed_fences_never_swallows_the_next_heading():
    chance, parser = random.Random(1), MarkdownIt()
    pieces = ["```", "~~~", "````", "\n", "\n", "\n", "- ", "> ", "  ", "\t", "1. ", "a", "`"]
    for _ in range(1000):
        text = "".join(chance.choices(pieces, k=chance.randrange(12)))
        assert parser.render(f"{close_open_fences(text)}\n\n# Next").endswith("<h1>Next</h1>\n"), (
            text
        )


@pytest.mark.timeout(30)
@pytest.mark.parametrize("unit", ["> # a\nb\n", "- > # a\n  b\n", "- a\n", "- ", "> ", "[a\n"])
def test_a_hostile_structure_is_read_in_time(unit):
    assert found_in(f"~~~\n@no.md\n~~~\n@yes.md\n\n{unit * 20_000}") == ["yes.md"]


def test_the_parser_is_not_loaded_for_text_that_needs_none():
    script = (
        "import sys; from keel.agent.prompting.mention_syntax import parse_mentions;"
        "from keel.context.rules.imports import find_imports;"
        "parse_mentions('See @a.py'); parse_mentions('Run `x`'); list(find_imports('`x` me@a.md'));"
        "assert 'markdown_it' not in sys.modules"
    )
    subprocess.run([sys.executable, "-c", script], check=True)
