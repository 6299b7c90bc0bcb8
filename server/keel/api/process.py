"""The error type, and process-wide set-up that only Keel's own programs should use."""

import os
import sys

from keel.conversation.errors import KeelError
from keel.conversation.redaction import configure_redacted_logging
from keel.gc_pause import allow_gc_control, gc_paused


def is_process_running(id: int) -> bool:
    if sys.platform == "win32":  # There, `os.kill` has no signal that only checks.
        from keel.execution.win32 import is_running

        return is_running(id)
    try:
        os.kill(id, 0)
    except OSError:
        return False
    return True
