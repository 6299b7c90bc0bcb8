"""Asks a small model for a new session's title, while the first turn runs."""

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
from keel.store.store import title_from_text

_prompt = PromptFile("titles")

_SMALL_MODELS = {"anthropic": "anthropic/claude-haiku-5-5", "openai": "openai/gpt-6-luna"}
_MAX_PROMPT_BYTES = 2000
_MAX_OUTPUT_TOKENS = 1000


async def generate_title(runner: SessionRunner, prompt: Prompt) -> None:
    """Give the session a title if `prompt` is its first, unless it is a sub-agent's session."""
    session, project = runner.session, runner.session.project
    first = next(entry for entry in session.log.entries if isinstance(entry, Prompt))
    if not project.settings.titles or session.parent or first.position != prompt.position:
        return
    provider_name = prompt.model.partition("/")[0]
    name = project.settings.small_model or _SMALL_MODELS.get(provider_name, prompt.model)
    preset = PRESETS.get(name.partition("/")[0])
    if preset is None or preset.is_local:
        # A local server may cache only one prompt, so this request would evict the session's.
        if not project.settings.small_model:
            return
        await runner.wait()
    provider = await project.providers.get(name, load=True)
    excerpt = truncate_middle(prompt.command or prompt.text, _MAX_PROMPT_BYTES, "…")
    request = ModelRequest(
        _prompt("system"),
        (),
        [UserMessage(parts=(Text(_prompt("request", text=excerpt)),))],
        f"{session.id}-title",
        cache="none",
        effort=provider.model.lowest_effort,
        max_output=min(_MAX_OUTPUT_TOKENS, provider.model.max_output),
    )
    answer, is_complete = "", False
    async with aclosing(provider.stream(request)) as fragments:
        async for fragment in fragments:
            if isinstance(fragment, Text):
                answer += fragment.text
            elif isinstance(fragment, Finish):
                is_complete = fragment.stop == "done"
    if is_complete and (title := _extract_title(answer)):
        suggest_title(session.log.store, session.id, title)
        session.emit(SessionUpdated(session.id))


def _extract_title(answer: str) -> str:
    text = re.sub(r"(?s)<think>.*?</think>", "", sanitize_unicode(answer)).strip()
    return title_from_text(text.partition("\n")[0].strip("\"'#* "))
