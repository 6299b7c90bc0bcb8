"""Fills in a template. It is read in one pass, so nothing in an argument is taken for syntax."""

import re
import shlex
from dataclasses import dataclass

from keel.conversation.errors import KeelError
from keel.prompt_files import PromptFile

_prompt = PromptFile("commands")

_MOST_IN_SNIPPET = 100
_INVOCATION = re.compile(r"\s*/(\S+)(.*)", re.DOTALL)
_SNIPPET = re.compile(r"(?<!`)!`([^`\n]+)`")
_PLACEHOLDER = re.compile(r"\$(ARGUMENTS|[1-9][0-9]?)(?![0-9])")
_WORD = re.compile(r""""([^"]*)"(?!\S)|'([^']*)'(?!\S)|(\S+)""")
_CLOSED = re.compile(r"""(?:[^'"\\]|\\.|'[^']*'|"(?:[^"\\]|\\.)*+")*+""")
# After these the shell has other rules for quotes, or evaluates what is in them.
_UNQUOTABLE = re.compile(r"\$[({\[']|\(\(|\[\[|<<|(?<![^\s;&|()])#|[$\\]\Z")


@dataclass(frozen=True, slots=True)
class FilledTemplate:
    text: str
    """Where a snippet stood, it points to that one's output by number."""
    snippets: tuple[str, ...]


def parse_slash_command(text: str) -> tuple[str, str] | None:
    """The name and the arguments of `/name arguments`."""
    found = _INVOCATION.match(text)
    return (found[1], found[2].strip()) if found else None


def fill_template(template: str, arguments: str) -> FilledTemplate:
    used = _PLACEHOLDER.findall(template)
    words = ["".join(groups) for groups in _WORD.findall(arguments)]
    highest = max((int(name) for name in used if name.isdigit()), default=0)

    def words_for(name: str) -> list[str]:
        if not name.isdigit():
            return words
        return words[int(name) - 1 : None if int(name) == highest else int(name)]

    def in_prose(found: re.Match[str]) -> str:
        return " ".join(words_for(found[1])) if found[1].isdigit() else arguments

    def in_snippet(found: re.Match[str]) -> str:
        return _quoted(words_for(found[1]), found.string[: found.start()])

    pieces = _SNIPPET.split(template)
    if any(len(_PLACEHOLDER.findall(each)) > _MOST_IN_SNIPPET for each in pieces[1::2]):
        raise KeelError(f"A snippet has over {_MOST_IN_SNIPPET} placeholders. Make it a script.")
    snippets = tuple(_PLACEHOLDER.sub(in_snippet, each) for each in pieces[1::2])
    pieces[::2] = [_PLACEHOLDER.sub(in_prose, each) for each in pieces[::2]]
    pieces[1::2] = [_prompt("output-mark", number=index + 1) for index in range(len(snippets))]
    text = "".join(pieces)
    return FilledTemplate((text if used else f"{text}\n\n{arguments}").strip(), snippets)


def _quoted(words: list[str], before: str) -> str:
    """As the shell has to be given them after `before`, which may have left a quote open."""
    if all(word == shlex.quote(word) for word in words):
        return " ".join(words)
    if _UNQUOTABLE.search(_PLACEHOLDER.sub("x", before)):
        raise KeelError(
            f"An argument with spaces or special characters cannot be quoted after `{before}`. "
            "Use a plain word, or simplify the command's snippet."
        )
    quote = _CLOSED.sub("", before, count=1)[:1]
    return f"{quote}{shlex.quote(' '.join(words))}{quote}" if quote else shlex.join(words)
