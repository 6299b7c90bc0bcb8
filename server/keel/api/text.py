"""Helpers that make text from models, files and users safe to display."""

from keel.conversation.escaping import escape_for_message, escape_for_terminal, escape_invisible
from keel.conversation.markdown import fence_for, format_table
from keel.conversation.text import dump_json, sanitize_unicode, truncate, truncate_middle
