"""The `keel` program. It is the only place that knows about more than one front end."""

from keel.cli.main import run_command_line


def main() -> None:
    run_command_line(_serve_lsp)


def _serve_lsp() -> None:
    from keel.api import gc_paused

    with gc_paused():
        from keel.lsp.server import serve

    serve()


if __name__ == "__main__":
    main()
