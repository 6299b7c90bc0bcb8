"""When to try a failed call again. The caller waits, so that the user can see and cancel it."""

import random

from keel.providers.errors import TransientError

MAX_ATTEMPTS = 6
MAX_WAIT_SECONDS = 120.0


def retry_delay(error: TransientError, attempt: int) -> float | None:
    """Seconds to wait after `attempt` (from 1) has failed, or None to give up."""
    if attempt >= MAX_ATTEMPTS:
        return None
    if error.retry_after is not None:
        return min(error.retry_after, MAX_WAIT_SECONDS)
    # The spread keeps sessions that failed together from returning together.
    return 2.0 ** (attempt - 1) * random.uniform(0.75, 1.0)
