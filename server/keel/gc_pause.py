"""Pauses garbage collection during large imports, so that they do not block the event loop."""

import gc
import sys
from collections.abc import Iterator
from contextlib import contextmanager

_may_control_collector = False


def allow_gc_control() -> None:
    """Turn `gc_paused` on. Only Keel's own program calls this, never the library."""
    global _may_control_collector
    _may_control_collector = True


@contextmanager
def gc_paused() -> Iterator[None]:
    """Pause garbage collection, then exclude the newly imported objects from later collections.

    An import creates many long-lived objects, and a collection holds the GIL while it scans them.
    """
    if not _may_control_collector:
        yield
        return
    was_enabled, module_count = gc.isenabled(), len(sys.modules)
    gc.disable()
    try:
        yield
    finally:
        if len(sys.modules) > module_count:
            gc.freeze()
        if was_enabled:
            gc.enable()
