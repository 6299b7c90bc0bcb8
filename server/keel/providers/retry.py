"""Decides when to retry a failed call. The caller waits, so the user can see it and cancel."""

import random

from keel.providers.errors import TransientError

MAX_ATTEMPTS = 6
MAX_WAIT_SECONDS = 120.0


def retry_delay(error: TransientError, attempt: int) -> float | None:
    """Return the seconds to wait after `attempt` (counted from 1) failed, or None to give up."""
    if attempt >= MAX_ATTEMPTS:
        return None
    if error.retry_after is not None:
        return min(error.retry_after, MAX_WAIT_SECONDS)
    # Jitter keeps sessions that failed together from retrying together.
    return 2.0 ** (attempt - 1) * random.uniform(0.75, 1.0)
