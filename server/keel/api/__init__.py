"""Keel's public Python API, and all that its own front ends import. See docs/python-api.md.

    async with Keel("path/to/project") as keel:
        session = await keel.sessions.create()
        async for event in session.run("Fix the failing test"):
            ...

Names are imported on first use, so that `keel --help` and the language server's first reply do not
wait for the whole core to load.
"""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from keel.api.data import *
    from keel.api.events import *
    from keel.api.facade import Keel as Keel
    from keel.api.host import *
    from keel.api.process import *
    from keel.api.requests import *
    from keel.api.text import *
else:
    from keel.gc_pause import gc_paused as _gc_paused

    # The quickest to import come first.
    _MODULES = ("process", "text", "requests", "facade", "events", "host", "data")

    def __getattr__(name: str) -> object:
        if not name.startswith("_"):
            for module in _MODULES:
                with _gc_paused():
                    names = vars(import_module(f"{__name__}.{module}"))
                if name in names:
                    globals()[name] = names[name]
                    return names[name]
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
