"""The `keel` process: how it starts, and how it ends when something is wrong."""

import io
import sys

from keel.cli.stopping import exit_on_ctrl_c
from keel.importing import allow_collector_control


def main() -> None:
    exit_on_ctrl_c()  # Before the imports, in the middle of which it would give a traceback.
    _write_any_text()
    allow_collector_control()
    from keel.cli.commands import keel
    from keel.conversation.errors import KeelError
    from keel.conversation.hiding import log_without_keys

    log_without_keys("%(message)s")
    try:
        keel(prog_name="keel")
    except KeelError as error:
        from keel.cli.screen import inert

        sys.exit(f"keel: {inert(str(error))}")


def _write_any_text() -> None:
    """Make the standard streams able to carry every character of a reply.

    A pipe on Windows has a legacy code page, so pipes and files get UTF-8. A terminal keeps the
    encoding that it can display, and shows other characters as escapes.
    """
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            encoding = stream.encoding if stream.isatty() else "utf-8"
            stream.reconfigure(encoding=encoding, errors="backslashreplace")
