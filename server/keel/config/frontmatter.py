"""The YAML between two `---` lines at the top of a Markdown file."""

import re
from dataclasses import dataclass
from typing import Any

from keel.conversation.text import sanitize_unicode

_LONGEST = 65_536
_DEEPEST = 16
_MOST_ALIASES = 10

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
        """Empty where the field is missing. Raises `FrontmatterError`."""
        if not isinstance(value := self.fields.get(name, ""), str):
            raise FrontmatterError(f"`{name}` has to be text; put it in quotes", self.lines[name])
        return value.strip()

    def get_flag(self, name: str) -> bool:
        """False where the field is missing. Raises `FrontmatterError`."""
        if (value := self.get_text(name).lower()) not in (
            "true",
            "yes",
            "on",
            "false",
            "no",
            "off",
            "",
        ):
            raise FrontmatterError(f"`{name}` has to be true or false", self.lines[name])
        return value in ("true", "yes", "on")


class FrontmatterError(Exception):
    def __init__(self, message: str, line: int) -> None:
        super().__init__(message)
        self.line = line


def split_frontmatter(text: str) -> MarkdownDocument:
    """`text` has LF line ends. Without frontmatter, all of it is the body."""
    if not (opening := _OPENING.match(text)):
        return MarkdownDocument({}, {}, text, 0)
    first = text.count("\n", 0, opening.end() - 1)
    if not (closing := _CLOSING.search(text, opening.end())):
        raise FrontmatterError("this `---` has no closing `---` line", first)
    if len(written := text[opening.end() : closing.start()]) > _LONGEST:
        raise FrontmatterError(f"it is over {_LONGEST:,} characters long", first)
    written = sanitize_unicode(written).replace(
        "\xa0", " "
    )  # As a paste from a web page leaves them.
    # With blank lines in front, the parser's line numbers are those of the file.
    fields, lines = _parse("\n" * (first + 1) + _ENTRY.sub(_repaired, written))
    return MarkdownDocument(
        fields, lines, text[closing.end() :], text.count("\n", 0, closing.end())
    )


def _repaired(entry: re.Match[str]) -> str:
    """Quotes a value that is meant as text, but that YAML would refuse or cut short."""
    above, end, last = (entry["value"] or "").rstrip().rpartition("\n")
    value = (above + end + _COMMENT.sub("", last)).rstrip()
    if value and _needs_quotes(value, entry.string):
        return "{}'{}'".format(entry["head"], value.replace("'", "''"))
    return entry[0]


def _needs_quotes(value: str, whole: str) -> bool:
    if value[0] in "[{\"'":  # `[file] [flags]`, `{src,lib}/**`, `"Deploy" means...`
        closed = _CLOSED.match(value)
        if not closed or (value[0] in "[{" and value[0] in closed[0][1:]):
            return False
        after = value[closed.end() :].lstrip()
        return bool(after) and after[0] not in "#,]}\"'"
    is_alias = re.fullmatch(r"\*[\w-]+", value) and f"&{value[1:]}" in whole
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
        # What is left open is noticed only lines later, so its beginning is the place to show.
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
    """Before anything is built: a few bytes can overflow the stack, or stand for gigabytes."""
    import yaml

    depth = aliases = 0
    for event in yaml.parse(source, yaml.CBaseLoader):
        depth += isinstance(event, yaml.CollectionStartEvent)
        depth -= isinstance(event, yaml.CollectionEndEvent)
        aliases += isinstance(event, yaml.AliasEvent)
        line = event.start_mark.line if event.start_mark else 0
        if depth > _DEEPEST:
            raise FrontmatterError(f"it is nested over {_DEEPEST} deep", line)
        if aliases > _MOST_ALIASES:
            raise FrontmatterError(f"it has over {_MOST_ALIASES} aliases", line)
