"""Generated input for the parsers that are Keel's own.

The shell's analysis is held against real bash in tests/permissions/test_shell.py.
"""

import json
import random
import shlex
import subprocess
from contextlib import suppress

import pytest

from keel.agent.prompting.comments import find_comment_at, without_comment
from keel.agent.prompting.mention_syntax import Mention, format_mention, parse_mentions
from keel.agent.prompting.template_syntax import fill_template
from keel.app import completion
from keel.config import jsonc
from keel.config.frontmatter import FrontmatterError, split_frontmatter
from keel.context.rules.globs import Globs
from keel.context.rules.imports import find_imports
from keel.conversation.errors import KeelError, ToolError
from keel.permissions.shell.analysis import analyse_command
from keel.tools.editing import patch_syntax
from keel.tools.editing.patch_hunks import apply_hunks
from keel.tools.terminal_output import TerminalOutputFilter
from tests.survival.sizes import SEED, size

ROUNDS = range(size(500, 20_000))
MARKS = [*" \t\n\"'`\\@#$*-+:,./()[]{}<>!|&;=~%?", "\r\n", "é", "語", "😀", "\0", "\u2028"]
WORDS = ["a", "b1", "src", "```", "---", "@@", "$1", "keel:", "/*", "*/", "//", "key: ", "!`"]
REFUSALS = (ToolError, KeelError, FrontmatterError, jsonc.JsoncError)


@pytest.fixture
def rng():
    return random.Random(SEED)


def noise(rng, max_length=12, without=""):
    pieces = [piece for piece in MARKS + WORDS if not set(piece) & set(without)]
    return "".join(rng.choices(pieces, k=rng.randint(0, max_length)))


def in_patch(body):
    return f"*** Begin Patch\n*** Update File: a\n{body}\n*** End Patch"


def apply_patch(text):
    return apply_hunks("a\nb1\n\n  src\n", patch_syntax.parse_patch(in_patch(text))[0].hunks, "a")


PARSERS = {
    "patch": lambda text: patch_syntax.parse_patch(in_patch(text[:200_000])),
    "mentions": parse_mentions,
    "imports": lambda text: list(find_imports(text)),
    "frontmatter": lambda text: split_frontmatter(f"---\nkey: a{text[:65_000]}\n b\n---\n"),
    "no frontmatter": split_frontmatter,
    "globs": lambda text: Globs(text[:65_000], 0),
    "jsonc": jsonc.parse_jsonc,
    "template": lambda text: fill_template(text, "a 'b c'"),
    "snippet": lambda text: fill_template(f"!`{text}`", "'b c'"),
    "arguments": lambda text: fill_template("$1 !`echo $2`", text),
    "comments": lambda text: (find_comment_at(text, len(text) // 2), without_comment(text, "a", 0)),
    "terminal": lambda text: TerminalOutputFilter().feed(text.encode()),
}


@pytest.mark.filterwarnings("ignore:Possible:FutureWarning")  # Of odd sets in a glob.
@pytest.mark.parametrize("parse", [*PARSERS.values(), apply_patch], ids=[*PARSERS, "hunks"])
def test_noise_is_read_or_refused(parse, rng):
    for _ in ROUNDS:
        with suppress(*REFUSALS):
            parse(noise(rng, 30))


def long_lines(rng, length):
    """Work that grows with the square of their length would take minutes."""
    known = [
        "{",
        "{1..999},",
        " ",
        "\n",
        "`",
        " #",
        ",",
        "@a)",
        '@"',
        "$1 ",
        "# keel: a ",
        "/* keel: ",
        "\x1b]",
        "+\n",
    ]
    units = known + [noise(rng, 3) or "a" for _ in range(size(2, 60))]
    yield from (unit * (length // len(unit)) for unit in units)
    yield "@a " + " ".join("`" * count for count in range(int((2 * length) ** 0.5), 0, -1))
    keys = [f'"{number % (length // 20)}":1' for number in range(length // 10)]
    yield "{" + ",".join(keys) + "}"


@pytest.mark.timeout(size(30, 300))
@pytest.mark.parametrize("name", PARSERS)
def test_a_long_hostile_line_is_read_or_refused_in_time(name, rng):
    for line in long_lines(rng, 300_000):
        with suppress(*REFUSALS):
            PARSERS[name](line)


def test_a_long_hostile_command_is_not_called_read_only(project, rng):
    for line in long_lines(rng, 19_000):
        analysis = analyse_command(f"touch a\n{line}", project)
        assert not (analysis.understood and all(part.read_only for part in analysis.parts))


def test_a_patch_turns_the_old_text_into_the_new(rng):
    for _ in ROUNDS:
        old = [f"{noise(rng, 4, chr(10))}<{number}>" for number in range(rng.randint(1, 12))]
        new, body = [], []
        for line in old:
            sign = rng.choice("   -")
            added = [noise(rng, 4, "\n") + "x"] if rng.random() < 0.3 else []
            new += [line, *added] if sign == " " else added
            body += [sign + line, *(f"+{row}" for row in added)]
        if old != new:
            end = rng.choice(["\n", "\r\n"])
            [update] = patch_syntax.parse_patch(in_patch("\n".join(["@@", *body])))
            text, _ = apply_hunks("".join(line + end for line in old), update.hunks, "a")
            assert text == "".join(line + end for line in new), body


def test_a_completed_name_is_found_again_as_a_mention(rng):
    for _ in ROUNDS:
        name = "a" + noise(rng, 6, without='"`\n\0\t\u2028')
        assert name in completion._fuzzy_match(name[::2].rstrip("/"), f"other\n{name}")
        assert parse_mentions(f"See {format_mention(name)} now.") == [Mention(name)], name


def test_code_hides_mentions_and_imports_and_nothing_else(rng):
    for _ in ROUNDS:
        inside, ticks = f"x {noise(rng, without='`' + chr(10) + chr(0x2028))} @no.md x", "`"
        ticks *= rng.randint(1, 4)
        code = rng.choice([f"a {ticks}{inside}{ticks}", f"\n``{ticks}\n{inside}\n``{ticks}\n"])
        text = f"@one.md {code} @two.md"
        assert [mention.name for mention in parse_mentions(text)] == ["one.md", "two.md"], text
        assert [item.target for item in find_imports(text)] == ["one.md", "two.md"], text


def test_a_plain_description_comes_back_as_it_was_written(rng):
    for _ in ROUNDS:
        value = f"Use {noise(rng, without=chr(10) + chr(0) + chr(0x2028) + '#')}".strip()
        found = split_frontmatter(f"---\nname: a\ndescription: {value}\nlast: b\n---\nBody")
        assert found.fields == {"name": "a", "description": value, "last": "b"}
        assert (found.lines["last"], found.body) == (3, "Body")


def test_comments_and_trailing_commas_leave_json_as_it_is(rng):
    def gap():
        line, block = noise(rng, without="\n"), noise(rng, without="*")
        return rng.choice(["", " ", "\n", f"//{line}\n", f"/*{block}*/"])

    def value(depth):
        kind = rng.choice("[{s" if depth else "s")
        if kind == "s":
            scalar = rng.choice([noise(rng), 1.5, None])
            return scalar, json.dumps(scalar, ensure_ascii=rng.random() < 0.5)
        items = {noise(rng): value(depth - 1) for _ in range(rng.randint(0, 3))}
        heads = [f"{json.dumps(key)}{gap()}:" if kind == "{" else "" for key in items]
        texts = [gap() + h + gap() + t for h, (_, t) in zip(heads, items.values(), strict=True)]
        inner = ",".join(texts) + "," * rng.randint(0, bool(items)) + gap()
        plain = {key: each for key, (each, _) in items.items()}
        return (plain, f"{{{inner}}}") if kind == "{" else ([*plain.values()], f"[{inner}]")

    for _ in ROUNDS:
        expected, text = value(3)
        assert jsonc.parse_jsonc(gap() + text + gap()).value == expected, text


def test_an_argument_reaches_a_snippets_program_as_one_word(rng, project):
    words = [noise(rng, without='"\0/~') + "x" for _ in range(size(300, 5000))]
    forms = [rng.choice(["$1", '"$1"', "'$1'"]) for _ in words]
    snippets = [
        fill_template(f"!`printf '%s\\0' {form}`", f'"{word}"').snippets[0]
        for word, form in zip(words, forms, strict=True)
    ]
    script = f"PATH={shlex.quote(str(project))}\n" + "\n".join(snippets)
    ended = subprocess.run(["bash"], input=script.encode(), cwd=project, capture_output=True)
    assert ended.stdout.decode().split("\0")[:-1] == words
    assert not list(project.iterdir())


def test_removing_a_comment_gives_back_the_text_without_it(rng):
    forms = ["# keel: {}", "// keel: {}", "/* keel: {} */", "<!-- keel: {} -->", "-- keel: {}"]
    for _ in ROUNDS:
        above, below = (f"x{noise(rng, without=':')}\n" for _ in range(2))
        words = f"Do {noise(rng, without=':*>' + chr(10) + chr(0x2028))}".strip()
        line = " " * rng.randint(0, 4) + rng.choice(forms).format(words) + "\n"
        found = find_comment_at(above + line + below, len(above) + rng.randrange(len(line)))
        assert found and found.words == words, line
        assert without_comment(above + line + below, words, 0) == above + below
