"""The manual names only what exists, and leaves no command out."""

import json
import re
from functools import cache
from pathlib import Path

import click
import pytest

from keel import api as keel_api
from keel.cli.commands import keel
from keel.context.plugins import ENTRY_POINT_GROUP
from keel.lsp.commands import COMMANDS
from keel.lsp.extension import INPUT_COMMAND
from scripts.generate import ROOT, generated

MANUAL = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
OTHERS = ("AGENTS.md", "CHANGELOG.md", "editors/vscode/README.md", "editors/nvim/doc/keel.txt")
PAGES = [*MANUAL, *(ROOT / name for name in (*OTHERS, "prompts/skills/configure-keel.md"))]
FOLDERS = "benchmarks|docs|editors|examples|prompts|scripts|server|tests|.ci"
# These paths are in the reader's own project, or are made by a build.
NOT_IN_THE_REPOSITORY = {"docs/style.md", "editors/vscode/dist/keel.vsix"}
FILE_ENDINGS = {"db", "json", "jsonc", "lua", "schema", "vsix", "txt", "exe", "log"}


def test_generated_pages_are_current():
    stale = [path.name for path, text in generated().items() if read(path) != text]
    assert not stale, "Run: .venv/bin/python scripts/generate.py"


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.relative_to(ROOT).as_posix())
def test_a_page_names_only_what_exists(page):
    assert unknown_in(read(page), page) == []


@pytest.mark.parametrize(
    ("text", "unknown"),
    [
        ("See server/keel/gone.py.", "server/keel/gone.py"),
        ("[Gone](gone.md)", "gone.md"),
        ("[Trust](settings.md#gone)", "settings.md#gone"),
        ("Run `keel gone`.", "keel gone"),
        ("```sh\nkeel session gone ID\n```", "keel session gone"),
        ("`keel run [--yes \\| --gone] PROMPT`", "keel run --gone"),
        ("## `keel run`\n| `--json` | |\n| `--yes`, `--gone` | |", "keel run --gone"),
        ("Send `keel.gone`.", "keel.gone"),
        ("`:[range]Keel gone`", ":Keel gone"),
        ("Set KEEL_GONE=1.", "KEEL_GONE"),
    ],
)
def test_each_kind_of_wrong_name_is_found(text, unknown):
    assert unknown_in(text, ROOT / "docs" / "page.md") == [unknown]


def test_every_command_is_documented():
    manual = "\n".join(map(read, MANUAL))
    names = [*command_lines(), *COMMANDS, *(f"Keel {name}" for name in nvim_subcommands())]
    assert [name for name in names if not re.search(rf"{re.escape(name)}\b", manual)] == []


def test_the_readme_leads_to_every_page():
    assert [page.name for page in MANUAL[1:] if f"(docs/{page.name})" not in read(MANUAL[0])] == []


def unknown_in(text, page):
    paths = re.findall(rf"(?<![\w./~-])(?:{FOLDERS})/[\w./-]*[\w/]", text)
    dotted = re.findall(r"(?<![\w./@-])keel\.(\w+)(?![\w(]|\.\w)", text)
    in_nvim = re.findall(r":(?:\[range\]|'<,'>)?Keel ([a-z]+)", "\n".join(code_in(text)))
    return [
        *(path for path in paths if not ((ROOT / path).exists() or path in NOT_IN_THE_REPOSITORY)),
        *(link for link in re.findall(r"\]\(([^):]+)\)", text) if not leads_somewhere(link, page)),
        *unknown_command_lines(text),
        *(f"keel.{name}" for name in dotted if f"keel.{name}" not in dotted_names()),
        *(f":Keel {name}" for name in in_nvim if name not in nvim_subcommands()),
        *(name for name in re.findall(r"\bKEEL_[A-Z_]+", text) if name not in variables()),
    ]


def leads_somewhere(link, page):
    path, _, anchor = link.partition("#")
    target = page.parent / path if path else page
    if not (anchor and target.exists()):
        return target.exists()
    headings = re.findall(r"(?m)^#+ (.*)", re.sub(r"(?s)```.*?```", "", read(target)))
    return anchor in (
        re.sub(r"[^\w -]", "", heading).replace(" ", "-").lower() for heading in headings
    )


def unknown_command_lines(text):
    lines = code_in(text)
    # A table of options belongs to the command in its heading.
    for command, section in re.findall(r"(?ms)^#+ `(keel [^`]*)`(.*?)(?=^#|\Z)", text):
        lines += [f"{command} {cell}" for cell in re.findall(r"(?m)^\| (`--.*?) \|", section)]
    for line in lines:
        for rest in re.findall(r"(?:^\s*|[|&;$] )keel( [^#\n\"]*)", line):
            name, words = "keel", rest.split()
            while words and words[0].isalpha() and words[0].islower() and is_group(name):
                name += f" {words.pop(0)}"
            if name not in command_lines():
                yield name
                continue
            command = command_lines()[name]
            known = {"--help", *(option for param in command.params for option in param.opts)}
            options = re.findall(r"--[a-z][\w-]*", re.split(r" [|&]+ \w", rest)[0])
            yield from (f"{name} {option}" for option in options if option not in known)


def code_in(text):
    """Finds the lines of code blocks, and inline code. Neovim's help indents its blocks."""
    pieces = text.split("```")
    spans = [span for prose in pieces[::2] for span in re.findall(r"`([^`]+)`", prose)]
    indented = re.findall(r"(?m)^(?:\s{4,}keel .*|\s*:\S*Keel \S+)", text)
    return [*"\n".join(pieces[1::2]).splitlines(), *spans, *indented]


def is_group(name):
    return isinstance(command_lines().get(name), click.Group)


@cache
def command_lines():
    def below(name, command):
        yield name, command
        if isinstance(command, click.Group):
            context = click.Context(command)
            for subcommand in command.list_commands(context):
                yield from below(f"{name} {subcommand}", command.get_command(context, subcommand))

    return dict(below("keel", keel))


@cache
def dotted_names():
    extension = json.loads(read(ROOT / "editors/vscode/package.json"))["contributes"]
    of_vscode = [entry["command"] for entry in extension["commands"]]
    of_vscode += extension["configuration"]["properties"]
    files = (f"keel.{ending}" for ending in FILE_ENDINGS)
    return {*COMMANDS, INPUT_COMMAND, ENTRY_POINT_GROUP, keel_api.__name__, *of_vscode, *files}


@cache
def nvim_subcommands():
    source = read(ROOT / "editors/nvim/lua/keel/command.lua")
    return re.findall(r"(?m)^  (\w+) = ", re.search(r"(?s)subcommands = {.*?\n}", source)[0])


@cache
def variables():
    sources = [
        path for name in ("server", "scripts", "tests") for path in (ROOT / name).rglob("*.py")
    ]
    code = "\n".join(read(path) for path in sources if path != Path(__file__).resolve())
    return set(re.findall(r'"(KEEL_[A-Z_]+)"', code))


def read(path):
    return path.read_text("utf-8")
