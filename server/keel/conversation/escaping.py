"""Makes text from models and files safe to display, by spelling out invisible characters."""

import re
import unicodedata

from keel.conversation.text import sanitize_unicode

_LINK = re.compile(r"\](?=\((?:command|file|https?):)", re.IGNORECASE)
_TERMINAL_CONTROL = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]")
_UNUSUAL = re.compile(r"[^\t\n -~]")
_INVISIBLE_CATEGORIES = ("Cc", "Cf", "Cs", "Zl", "Zp", "Zs")
# Letters, marks and symbols that are drawn as a blank or as nothing.
_BLANK = re.compile(
    "[\u034f\u115f\u1160\u17b4\u17b5\u180b-\u180f\u2065\u2800\u3164\ufe00-\ufe0f\uffa0"
    "\ufff0-\ufff8\U000e0000-\U000e0fff]"
)
_EMOJI_STYLE = "\ufe0f"
_BARE_DIFF_LINE = re.compile(r"^(?!--- |\+\+\+ )[-+ ].*(?<!\r)\n", re.MULTILINE)


def escape_invisible(text: str) -> str:
    """Spell out the characters with which a command could hide or reorder a part of itself."""

    def spell_out(match: re.Match[str]) -> str:
        character, before = match[0], text[match.start() - 1 : match.start()]
        if character == _EMOJI_STYLE and before and unicodedata.category(before) == "So":
            return character
        hidden = unicodedata.category(character) in _INVISIBLE_CATEGORIES or _BLANK.match(character)
        return f"<U+{ord(character):04X}>" if hidden else character

    return _UNUSUAL.sub(spell_out, text)


def escape_for_message(text: str) -> str:
    """Escape invisible characters and break links, which VS Code would run on a click."""
    return _LINK.sub("] ", escape_invisible(text))


def escape_for_terminal(text: str) -> str:
    """Spell out the control and direction characters that could rewrite what is on the screen."""
    text = sanitize_unicode(text).replace("\r\n", "\n")
    return _TERMINAL_CONTROL.sub(lambda match: ascii(match[0])[1:-1], text)


def escape_line(text: str) -> str:
    """Escape invisible characters and line breaks, with which a label could forge an option."""
    return escape_invisible(text).replace("\n", "<U+000A>")


def escape_diff(diff: str) -> str:
    """Spell out carriage returns too, unless every line of the file ends with one."""
    return escape_invisible(diff if _BARE_DIFF_LINE.search(diff) else diff.replace("\r\n", "\n"))
