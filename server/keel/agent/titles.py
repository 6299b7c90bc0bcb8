"""Has a small model name a new session, while its first turn runs."""

import re
from contextlib import aclosing

from keel.agent.runner import SessionRunner
from keel.conversation.entries import Prompt
from keel.conversation.events import SessionUpdated
from keel.conversation.model_request import ModelRequest, UserMessage
from keel.conversation.parts import Text
from keel.conversation.text import sanitize_unicode, truncate_middle
from keel.conversation.usage import Finish
from keel.prompt_files import PromptFile
from keel.providers.presets import PRESETS
from keel.store.sessions import suggest_title
from keel.store.store import title_from

_prompt = PromptFile("titles")

_SMALL_MODELS = {"anthropic": "anthropic/claude-haiku-5-5", "openai": "openai/gpt-6-luna"}
_PROMPT_BYTES, _MAX_OUTPUT = 2000, 1000


async def generate_title(turns: SessionRunner, prompt: Prompt) -> None:
    """Does nothing unless `prompt` is the first of a session that the user began."""
    session, project = turns.session, turns.session.project
    first = next(entry for entry in session.log.entries if isinstance(entry, Prompt))
    if not project.settings.titles or session.parent or first.position != prompt.position:
        return
    own = prompt.model.partition("/")[0]
    name = project.settings.small_model or _SMALL_MODELS.get(own, prompt.model)
    preset = PRESETS.get(name.partition("/")[0])
    if preset is None or preset.is_local:
        # Such a server may have one slot, and a title would push the session out of its cache.
        if not project.settings.small_model:
            return
        await turns.wait()
    provider = await project.providers.get(name, load=True)
    asked = _prompt(
        "request", text=truncate_middle(prompt.command or prompt.text, _PROMPT_BYTES, "…")
    )
    request = ModelRequest(
        _prompt("system"),
        (),
        [UserMessage(parts=(Text(asked),))],
        f"{session.id}-title",
        cache="none",
        effort=provider.model.lowest_effort,
        max_output=min(_MAX_OUTPUT, provider.model.max_output),
    )
    written, is_whole = "", False
    async with aclosing(provider.stream(request)) as fragments:
        async for fragment in fragments:
            if isinstance(fragment, Text):
                written += fragment.text
            elif isinstance(fragment, Finish):
                is_whole = fragment.stop == "done"
    if is_whole and (title := _title_in(written)):
        suggest_title(session.log.store, session.id, title)
        session.emit(SessionUpdated(session.id))


def _title_in(written: str) -> str:
    said = re.sub(r"(?s)<think>.*?</think>", "", sanitize_unicode(written)).strip()
    return title_from(said.partition("\n")[0].strip("\"'#* "))
