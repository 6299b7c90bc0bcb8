"""The `keel` process: how it starts, and how it ends when something is wrong."""

import io
import sys
from collections.abc import Callable

from keel import api
from keel.cli.stopping import exit_on_ctrl_c


def run_command_line(serve_lsp: Callable[[], None]) -> None:
    exit_on_ctrl_c()  # This comes first, since Ctrl-C during an import would give a traceback.
    api.allow_gc_control()
    _write_any_text()
    from keel.cli.commands import keel

    api.configure_redacted_logging("%(message)s")
    try:
        keel(prog_name="keel", obj=serve_lsp)
    except api.KeelError as error:
        sys.exit(f"keel: {api.escape_for_terminal(str(error))}")


def _write_any_text() -> None:
    """Make the standard streams able to carry every character of a reply.

    A pipe on Windows has a legacy code page, so pipes and files get UTF-8. A terminal keeps the
    encoding that it can display, and shows other characters as escapes.
    """
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            encoding = stream.encoding if stream.isatty() else "utf-8"
            stream.reconfigure(encoding=encoding, errors="backslashreplace")
