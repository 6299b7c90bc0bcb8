"""Helpers that make text from models, files and users safe to display."""

from keel.conversation.escaping import escape_for_message, escape_for_terminal, visible
from keel.conversation.markdown import fence_for, table
from keel.conversation.text import middle_cut, truncate, well_formed
