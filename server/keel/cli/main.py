"""The `keel` process: how it starts, and how it ends when something is wrong."""

import sys

from keel.cli.stopping import exit_on_ctrl_c


def main() -> None:
    exit_on_ctrl_c()  # Before the imports, in the middle of which it would give a traceback.
    from keel.cli.commands import keel
    from keel.conversation.errors import KeelError
    from keel.conversation.hiding import log_without_keys

    log_without_keys("%(message)s")
    try:
        keel(prog_name="keel")
    except KeelError as error:
        from keel.cli.screen import inert

        sys.exit(f"keel: {inert(str(error))}")
