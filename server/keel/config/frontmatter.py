"""Parses the YAML between two `---` lines at the top of a Markdown file."""

import re
from dataclasses import dataclass
from typing import Any

from keel.conversation.text import sanitize_unicode

_MAX_LENGTH = 65_536
_MAX_DEPTH = 16
_MAX_ALIASES = 10

_OPENING = re.compile(r"\s*^---[ \t]*$\n?", re.MULTILINE)
_CLOSING = re.compile(r"^---[ \t]*$\n?", re.MULTILINE)
# A `|` or `>` block, or else a field or list item. Each goes on while lines are indented more.
_ENTRY = re.compile(
    r"^(?P<outer> *)(?:- +)?(?:[\w.-]+: +)?[|>][-+\d]*(?: .*)?$(?:\n(?:(?P=outer) .*| *$))*"
    r"|^(?P<head>(?P<indent> *)(?:[\w.-]+:[ \t]+|- +(?![\w.-]+:\s)))"
    r"(?P<value>[^\s#].*(?:\n+(?P=indent) +[^\s#].*)*)",
    re.MULTILINE,
)
_CLOSED = re.compile(r"""\[[^\]]*\]|\{[^}]*\}|"(?:[^"\\]|\\.)*+"|'(?:[^']|'')*+'""", re.DOTALL)
_COMMENT = re.compile(r"[ \t]#(?:[ \t].*)?\Z")
_MISREAD = re.compile(r"^[*@`%>|]|^!(?!!)|:(?:\s|$)|^\S+\s+\S.*[ \t]#\w")


@dataclass(frozen=True, slots=True)
class MarkdownDocument:
    fields: dict[str, Any]
    """Every scalar is text, so that `no` and `1.0` stay as they were written."""
    lines: dict[str, int]
    """The line of each field, from 0."""
    body: str
    body_line: int

    def get_text(self, name: str) -> str:
        """Return a text field, or "" if it is missing. Raise `FrontmatterError` if not text."""
        if not isinstance(value := self.fields.get(name, ""), str):
            raise FrontmatterError(f"`{name}` has to be text; put it in quotes", self.lines[name])
        return value.strip()

    def get_flag(self, name: str) -> bool:
        """Return a flag, or False if it is missing. Raise `FrontmatterError` if invalid."""
        value = self.get_text(name).lower()
        if value not in ("true", "yes", "on", "false", "no", "off", ""):
            raise FrontmatterError(f"`{name}` has to be true or false", self.lines[name])
        return value in ("true", "yes", "on")


class FrontmatterError(Exception):
    def __init__(self, message: str, line: int) -> None:
        super().__init__(message)
        self.line = line


def split_frontmatter(text: str) -> MarkdownDocument:
    """Parse text that has LF line ends. Without frontmatter, all of it is the body."""
    if not (opening := _OPENING.match(text)):
        return MarkdownDocument({}, {}, text, 0)
    first = text.count("\n", 0, opening.end() - 1)
    if not (closing := _CLOSING.search(text, opening.end())):
        raise FrontmatterError("this `---` has no closing `---` line", first)
    if len(source := text[opening.end() : closing.start()]) > _MAX_LENGTH:
        raise FrontmatterError(f"it is over {_MAX_LENGTH:,} characters long", first)
    # Text that is pasted from a web page often has non-breaking spaces.
    source = sanitize_unicode(source).replace("\xa0", " ")
    # With blank lines in front, the parser's line numbers are those of the file.
    fields, lines = _parse("\n" * (first + 1) + _ENTRY.sub(_quote_if_needed, source))
    body_line = text.count("\n", 0, closing.end())
    return MarkdownDocument(fields, lines, text[closing.end() :], body_line)


def _quote_if_needed(entry: re.Match[str]) -> str:
    """Quote a value that is meant as text, but that YAML would reject or truncate."""
    above, end, last = (entry["value"] or "").rstrip().rpartition("\n")
    value = (above + end + _COMMENT.sub("", last)).rstrip()
    if value and _needs_quotes(value, entry.string):
        return "{}'{}'".format(entry["head"], value.replace("'", "''"))
    return entry[0]


def _needs_quotes(value: str, source: str) -> bool:
    if value[0] in "[{\"'":  # `[file] [flags]`, `{src,lib}/**`, `"Deploy" means...`
        closed = _CLOSED.match(value)
        if not closed or (value[0] in "[{" and value[0] in closed[0][1:]):
            return False
        after = value[closed.end() :].lstrip()
        return bool(after) and after[0] not in "#,]}\"'"
    is_alias = re.fullmatch(r"\*[\w-]+", value) and f"&{value[1:]}" in source
    return not is_alias and value[0] != "&" and bool(_MISREAD.search(value))


def _parse(source: str) -> tuple[dict[str, Any], dict[str, int]]:
    import yaml

    try:
        _check_size(source)
        loader = yaml.CBaseLoader(source)
        if (node := loader.get_single_node()) is None:
            return {}, {}
        if not isinstance(node, yaml.MappingNode):
            raise FrontmatterError("it has to be `key: value` lines", node.start_mark.line)
        fields = loader.construct_document(node)
    except yaml.MarkedYAMLError as error:
        # An unclosed quote or bracket is noticed lines later, so point at where it began.
        is_block = "block" in (error.context or "")
        mark = error.problem_mark if is_block else error.context_mark or error.problem_mark
        message = " ".join(filter(None, [error.problem, error.context]))
        raise FrontmatterError(message, mark.line if mark else 0) from None
    except yaml.reader.ReaderError as error:
        line = source.encode().count(b"\n", 0, error.position)
        raise FrontmatterError(error.reason, line) from None
    lines: dict[str, int] = {}
    for key, _ in node.value:
        if key.value in lines:
            raise FrontmatterError(f"`{key.value}` is given twice", key.start_mark.line)
        lines[key.value] = key.start_mark.line
    return fields, lines


def _check_size(source: str) -> None:
    """Reject YAML that would overflow the stack or expand to gigabytes, before building it."""
    import yaml

    depth = aliases = 0
    for event in yaml.parse(source, yaml.CBaseLoader):
        depth += isinstance(event, yaml.CollectionStartEvent)
        depth -= isinstance(event, yaml.CollectionEndEvent)
        aliases += isinstance(event, yaml.AliasEvent)
        line = event.start_mark.line if event.start_mark else 0
        if depth > _MAX_DEPTH:
            raise FrontmatterError(f"it is nested over {_MAX_DEPTH} deep", line)
        if aliases > _MAX_ALIASES:
            raise FrontmatterError(f"it has over {_MAX_ALIASES} aliases", line)
