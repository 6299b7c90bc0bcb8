"""Forks a Python process for each request, from one that has already imported Keel and the SDKs.

This is a program of its own, and tests/support/processes.py is its client. Standard input is a
socket, on which each request is four descriptors: a channel and the three standard streams. The
channel brings a line of JSON. It takes back a line with the process id, and one with the exit code.
"""

import atexit
import gc
import json
import os
import runpy
import signal
import socket
import sys
from contextlib import suppress
from importlib import import_module

from pygls.protocol import default_converter

_PRELOADED = (
    "keel.api.data",
    "keel.api.facade",
    "keel.cli.commands",
    "keel.lsp.handlers",
    "keel.lsp.server",
    "keel.providers.sdks.anthropic_client",
    "keel.providers.sdks.openai_client",
    "anyio._backends._asyncio",
    "genai_prices.data",
    "httpcore2",
    "markdown_it",
    "playhouse.migrations",
    "playhouse.sqlite_ext",
)
_LARGE_LIBRARIES = ("anthropic", "openai", "pydantic", "lsprotocol", "genai_prices")


def _serve():
    """Returns only in a forked process, with the descriptors of the request that it is to run."""
    with socket.socket(fileno=os.dup(0)) as requests:
        while descriptors := socket.recv_fds(requests, 1, 4)[1]:
            if not os.fork():
                return descriptors
            for descriptor in descriptors:
                os.close(descriptor)
            _reap()
    _reap()
    os._exit(0)


def _reap():
    with suppress(ChildProcessError):
        while os.waitpid(-1, os.WNOHANG)[0]:
            pass


def _fork_and_report(channel, streams):
    """Returns only in the new process. This one stays as its parent, to report how it ends."""
    if not (pid := os.fork()):
        return
    for descriptor in streams:
        os.close(descriptor)
    with suppress(ConnectionError):
        channel.sendall(b"%d\n" % pid)
        channel.sendall(b"%d\n" % os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1]))
    os._exit(0)


def _take_streams(streams):
    for number, descriptor in enumerate(streams):
        os.dup2(descriptor, number)
        os.close(descriptor)
    # Python chose the buffering of the old objects to suit the old files.
    for number, name in enumerate(("stdin", "stdout", "stderr")):
        mode, buffering = "w" if number else "r", 1 if name == "stderr" else -1
        errors = getattr(sys, name).errors
        stream = os.fdopen(number, mode, buffering, errors=errors, closefd=False)
        setattr(sys, name, stream)
        setattr(sys, f"__{name}__", stream)


def _run(arguments):
    match arguments:
        case ["-c", code, *rest]:
            sys.argv = ["-c", *rest]
            sys.path.insert(0, "")
            exec(code, {"__name__": "__main__"})
        case [script, *_]:
            sys.argv = arguments
            runpy.run_path(script, run_name="__main__")


def _preload():
    gc.disable()
    for name in _PRELOADED:
        import_module(name)
    default_converter()  # The first one resolves the annotations of all the protocol's types.
    gc.freeze()
    gc.enable()
    atexit.register(_forget_large_libraries)


def _forget_large_libraries():
    """Spares the interpreter from emptying their modules, which would copy most shared pages."""
    for name in [name for name in sys.modules if name.startswith(_LARGE_LIBRARIES)]:
        del sys.modules[name]


def main():
    _preload()
    descriptor, *streams = _serve()
    with socket.socket(fileno=descriptor) as channel, channel.makefile("rb") as lines:
        arguments, folder, environment = json.loads(lines.readline())
        # A shell's background job ignores Ctrl-C, and its children would inherit that.
        signal.signal(signal.SIGINT, signal.default_int_handler)
        _fork_and_report(channel, streams)
    _take_streams(streams)
    os.chdir(folder)
    os.environ.clear()
    os.environ.update(environment)
    _run(arguments)


if __name__ == "__main__":
    main()
