"""Finds the frontmatter fields of an agent, a command or a skill that Keel does not act on."""

import re
from collections.abc import Collection

from keel.config.findings import Finding
from keel.config.frontmatter import FrontmatterError, MarkdownDocument
from keel.config.layer import contains_restriction

# These describe a file to people, and ask nothing of the agent.
_DESCRIPTIVE = frozenset(
    {"name", "license", "metadata", "version", "author", "tags", "category", "compatibility"}
)
RULE_FIELD = re.compile(r"(?im)^[ \t]*(?:permissions?|tools|disallowed.?tools)[ \t]*:")
# A comment or a heading above the first `---` turns the frontmatter into text.
_LATE_FRONTMATTER = re.compile(r"(?:.*\n){0,5}?[ \t]*---[ \t]*\n([\w-]+:.*\n(?:.*\n)*?)[ \t]*---")


def find_unsupported_fields(
    document: MarkdownDocument, path: str, used: Collection[str]
) -> list[Finding]:
    """Report the unused fields. Raise `FrontmatterError` if one is a deny or ask rule."""
    late = None if document.body_line else _LATE_FRONTMATTER.match(document.body)
    if late and RULE_FIELD.search(late[1]):
        message = "its rules cannot be enforced, because the file has to start with the `---` line"
        raise FrontmatterError(message, 0)
    unused = [name for name in document.fields if name not in used and name not in _DESCRIPTIVE]
    for name in unused:
        value = document.fields[name]
        is_denial = name.lower().startswith("disallowed") and value
        if is_denial or contains_restriction((name,), value):
            message = f"`{name}` cannot be enforced here; put its rules in an agent's `permission`"
            raise FrontmatterError(message, document.lines[name])
    if not unused:
        return []
    names, verb = ", ".join(f"`{name}`" for name in unused), "is" if len(unused) == 1 else "are"
    return [Finding(path, f"{names} {verb} not used.", document.lines[unused[0]], "info")]
