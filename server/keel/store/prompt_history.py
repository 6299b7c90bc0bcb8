"""Lists the prompts that the user has sent before."""

from pathlib import Path

import msgspec
import peewee as pw

from keel.store.database import ENTRY
from keel.store.store import Store

MAX_PROMPTS = 100
_MAX_SESSIONS = 30
_PROMPT_PREFIX = b'{"type":"prompt"'


class _PromptText(msgspec.Struct):
    """Holds only the needed fields of a `Prompt`, so that its images are not decoded."""

    text: str
    command: str | None = None
    canned: bool = False


def recent_prompts(store: Store, folder: Path) -> list[str]:
    """Return the folder's prompts as they were typed, newest first, without duplicates."""
    sessions = [info.id for info in store.sessions(folder, _MAX_SESSIONS)]
    is_prompt = pw.fn.substr(ENTRY.c.body, 1, len(_PROMPT_PREFIX)) == _PROMPT_PREFIX
    query = ENTRY.select(ENTRY.c.body).where(ENTRY.c.session_id.in_(sessions), is_prompt)
    rows = store.rows(query.order_by(ENTRY.c.id.desc()).limit(MAX_PROMPTS))
    prompts = (msgspec.json.decode(body, type=_PromptText) for (body,) in rows)
    return list(dict.fromkeys(sent.command or sent.text for sent in prompts if not sent.canned))
