"""The prompts that a user has sent before."""

from pathlib import Path

import msgspec
import peewee as pw

from keel.store.database import ENTRY
from keel.store.store import Store

MOST_PROMPTS, _MOST_SESSIONS = 100, 30
_OPENING = b'{"type":"prompt"'


class _Typed(msgspec.Struct):
    """As much of a `Prompt` as is needed, so that its images are not decoded."""

    text: str
    command: str | None = None
    canned: bool = False


def recent_prompts(store: Store, folder: Path) -> list[str]:
    """As they were typed, the newest first, each once."""
    sessions = [info.id for info in store.sessions(folder, _MOST_SESSIONS)]
    is_prompt = pw.fn.substr(ENTRY.c.body, 1, len(_OPENING)) == _OPENING
    query = ENTRY.select(ENTRY.c.body).where(ENTRY.c.session_id.in_(sessions), is_prompt)
    rows = store.rows(query.order_by(ENTRY.c.id.desc()).limit(MOST_PROMPTS))
    prompts = (msgspec.json.decode(body, type=_Typed) for (body,) in rows)
    return list(dict.fromkeys(each.command or each.text for each in prompts if not each.canned))
