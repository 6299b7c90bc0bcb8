"""The error type, and process-wide set-up that only Keel's own programs should use."""

import os
import sys

from keel.conversation.errors import KeelError
from keel.conversation.hiding import log_without_keys
from keel.importing import allow_collector_control, collector_paused


def is_process_running(id: int) -> bool:
    if sys.platform == "win32":  # There, `os.kill` has no signal that only checks.
        from keel.execution.windows import is_running

        return is_running(id)
    try:
        os.kill(id, 0)
    except OSError:
        return False
    return True
