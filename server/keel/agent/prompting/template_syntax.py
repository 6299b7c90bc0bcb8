"""Fills in a command template in one pass, so that arguments are never parsed as syntax."""

import re
import shlex
from dataclasses import dataclass

from keel.conversation.errors import KeelError
from keel.prompt_files import PromptFile

_prompt = PromptFile("commands")

_MAX_PLACEHOLDERS = 100
_INVOCATION = re.compile(r"\s*/(\S+)(.*)", re.DOTALL)
_SNIPPET = re.compile(r"(?<!`)!`([^`\n]+)`")
_PLACEHOLDER = re.compile(r"\$(ARGUMENTS|[1-9][0-9]?)(?![0-9])")
_WORD = re.compile(r""""([^"]*)"(?!\S)|'([^']*)'(?!\S)|(\S+)""")
_BALANCED_QUOTES = re.compile(r"""(?:[^'"\\]|\\.|'[^']*'|"(?:[^"\\]|\\.)*+")*+""")
# After these the shell has other rules for quotes, or evaluates what is in them.
_UNQUOTABLE = re.compile(r"\$[({\[']|\(\(|\[\[|<<|(?<![^\s;&|()])#|[$\\]\Z")


@dataclass(frozen=True, slots=True)
class FilledTemplate:
    text: str
    """The prompt, with each shell snippet replaced by a numbered reference to its output."""
    snippets: tuple[str, ...]


def parse_slash_command(text: str) -> tuple[str, str] | None:
    """Return the name and the arguments of `/name arguments`, or None for other text."""
    match = _INVOCATION.match(text)
    return (match[1], match[2].strip()) if match else None


def fill_template(template: str, arguments: str) -> FilledTemplate:
    placeholders = _PLACEHOLDER.findall(template)
    words = ["".join(groups) for groups in _WORD.findall(arguments)]
    highest = max((int(name) for name in placeholders if name.isdigit()), default=0)

    def words_for(name: str) -> list[str]:
        if not name.isdigit():
            return words
        return words[int(name) - 1 : None if int(name) == highest else int(name)]

    def in_prose(match: re.Match[str]) -> str:
        return " ".join(words_for(match[1])) if match[1].isdigit() else arguments

    def in_snippet(match: re.Match[str]) -> str:
        return _shell_quote(words_for(match[1]), match.string[: match.start()])

    pieces = _SNIPPET.split(template)  # Prose is at even indexes, and snippets are at odd ones.
    if any(len(_PLACEHOLDER.findall(piece)) > _MAX_PLACEHOLDERS for piece in pieces[1::2]):
        raise KeelError(f"A snippet has over {_MAX_PLACEHOLDERS} placeholders. Make it a script.")
    snippets = tuple(_PLACEHOLDER.sub(in_snippet, piece) for piece in pieces[1::2])
    pieces[::2] = [_PLACEHOLDER.sub(in_prose, piece) for piece in pieces[::2]]
    pieces[1::2] = [_prompt("output-mark", number=index + 1) for index in range(len(snippets))]
    text = "".join(pieces)
    return FilledTemplate((text if placeholders else f"{text}\n\n{arguments}").strip(), snippets)


def _shell_quote(words: list[str], before: str) -> str:
    """Quote words for the shell at the point after `before`, which may have left a quote open."""
    if all(word == shlex.quote(word) for word in words):
        return " ".join(words)
    if _UNQUOTABLE.search(_PLACEHOLDER.sub("x", before)):
        raise KeelError(
            f"An argument with spaces or special characters cannot be quoted after `{before}`. "
            "Use a plain word, or simplify the command's snippet."
        )
    quote = _BALANCED_QUOTES.sub("", before, count=1)[:1]
    return f"{quote}{shlex.quote(' '.join(words))}{quote}" if quote else shlex.join(words)
