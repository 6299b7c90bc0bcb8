"""Tries a model call again after a passing fault. The user sees each wait, and can cancel it."""

import asyncio
from collections.abc import Awaitable, Callable
from itertools import count

from keel.conversation.entries import Reply
from keel.conversation.events import Event, Retrying
from keel.providers.errors import ProviderError, TransientError
from keel.providers.retry import retry_delay


async def with_retries(
    attempt: Callable[[], Awaitable[Reply]], session: str, emit: Callable[[Event], None]
) -> Reply:
    numbers = count(1)
    while True:
        try:
            return await attempt()
        except TransientError as error:
            number = next(numbers)
            if (seconds := retry_delay(error, number)) is None:
                raise ProviderError(f"{error} (Given up at attempt {number}.)") from error
            emit(Retrying(session, str(error), number, seconds))
            await asyncio.sleep(seconds)
