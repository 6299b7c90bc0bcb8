"""Detects a server that silently truncated a prompt to fit its context window."""

import re

from keel.conversation.model_request import AssistantMessage, ModelRequest, UserMessage
from keel.conversation.parts import Text, ToolCall
from keel.conversation.text import estimate_tokens
from keel.history.tokens import tool_tokens
from keel.providers.model import Model

_MIN_WINDOW = 1024
# A server that cuts tokens stops this close to its window.
_SLACK_TOKENS = 16
# No tokenizer falls this far below Keel's estimate of ordinary text.
_FAR_TOO_FEW = 0.6
# Some tokenizers come near this ratio, so it counts only together with a round token count.
_TOO_FEW = 0.8
# Tokenizers pack indentation and ruled lines much more tightly than words.
_PADDING = re.compile(r"([\W_])\1{3,}")


def detect_truncated_window(
    reported: int, expected: int, request: ModelRequest, model: Model
) -> int | None:
    """Return the server's apparent window if it read only part of the request, or else None.

    `reported` is the server's count of the prompt. `expected` is Keel's running estimate, which
    lets almost every request skip the detailed check.
    """
    if reported < _MIN_WINDOW - _SLACK_TOKENS or reported >= expected * _TOO_FEW:
        return None
    is_round = (reported + _SLACK_TOKENS) % _MIN_WINDOW <= 2 * _SLACK_TOKENS
    window = (reported + _SLACK_TOKENS) // _MIN_WINDOW * _MIN_WINDOW
    is_power_of_two = is_round and window.bit_count() == 1
    if not (is_power_of_two or (model.self_hosted and reported < expected * _FAR_TOO_FEW)):
        return None
    text_tokens = sum(estimate_tokens(_PADDING.sub(r"\1", text)) for text in _texts(request))
    if is_power_of_two and reported < (text_tokens + tool_tokens(request.tools)) * _TOO_FEW:
        return window
    # The tools are left out here, because some chat templates ignore them.
    return reported if model.self_hosted and reported < text_tokens * _FAR_TOO_FEW else None


def _texts(request: ModelRequest) -> list[str]:
    """Return what every server counts. Many leave out old reasoning, and media varies in size."""
    texts = [request.system]
    for message in request.messages:
        if isinstance(message, UserMessage | AssistantMessage):
            texts += [part.text for part in message.parts if isinstance(part, Text)]
            texts += [part.arguments for part in message.parts if isinstance(part, ToolCall)]
        if isinstance(message, UserMessage):
            texts += [result.text for result in message.results]
    return texts
