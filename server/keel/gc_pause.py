"""Imports large libraries quickly, and without holding up the event loop."""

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
    """An import makes many objects that last, and a collection holds the GIL while it visits them.

    So none runs meanwhile, and later ones pass those objects over.
    """
    if not _may_control_collector:
        yield
        return
    was_enabled, modules = gc.isenabled(), len(sys.modules)
    gc.disable()
    try:
        yield
    finally:
        if len(sys.modules) > modules:
            gc.freeze()
        if was_enabled:
            gc.enable()
