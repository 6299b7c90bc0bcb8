"""A real Helix in a terminal of its own, set up as docs/editors.md says."""

import os
import re
import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path

DOCS = Path(__file__).parents[2] / "docs" / "editors.md"
_WAIT_SECONDS = 40


class Helix:
    def __init__(self, project, file):
        self._project, self._file = project, file

    def __enter__(self):
        folder = Path.home() / ".config" / "helix"
        folder.mkdir(parents=True)
        for name, text in re.findall(
            r"```toml\n# \S+/(\w+\.toml)\n(.*?)```", DOCS.read_text(), re.S
        ):
            (folder / name).write_text(text)
        self._sockets = tempfile.TemporaryDirectory()  # A socket's path has to be short.
        start = ["new-session", "-d", "-x", "160", "-y", "40", "-c", self._project]
        self._tmux(*start, shutil.which("hx"), self._file)
        return self

    def __exit__(self, *_):
        self._tmux(
            "kill-server", check=False
        )  # The private socket means that this ends only our own tmux server.
        self._sockets.cleanup()

    @property
    def screen(self):
        return self._tmux("capture-pane", "-p")

    def press(self, *keys):
        self._tmux("send-keys", *keys)

    def command(self, line):
        self._tmux("send-keys", "-l", f":{line}")
        self.press("Enter")

    def until(self, condition):
        deadline = time.monotonic() + _WAIT_SECONDS
        while not (found := condition()):
            assert time.monotonic() < deadline, f"Gave up waiting. The screen:\n{self.screen}"
            time.sleep(0.03)
        return found

    def wait_for_text(self, text):
        self.until(lambda: text in self.screen)

    def repeat_command(self, command, *, until):
        """Repeats a command until text appears. Helix does not show when a server has started."""

        def has_worked():
            if until in self.screen:
                return True
            self.command(command)
            time.sleep(0.25)  # The next key would wipe the status line.
            return False

        self.until(has_worked)

    def choose(self, title):
        """Opens the menu of code actions, and runs the first entry that begins with `title`."""

        def entries():
            return re.findall(r"(?:Keel|Ruff): .*", "\n".join(self.screen.splitlines()[:-2]))

        self.press("Space", "a")
        self.until(lambda: any(entry.startswith(title) for entry in entries()))
        above = [entry.startswith(title) for entry in entries()].index(True)
        self.press(*["Down"] * above, "Enter")
        self.until(lambda: not entries())

    def _tmux(self, *arguments, check=True):
        socket = Path(self._sockets.name) / "tmux"
        path = os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]])
        return subprocess.run(
            ["tmux", "-u", "-f", os.devnull, "-S", socket, *arguments],
            env=os.environ | {"PATH": path},
            capture_output=True,
            text=True,
            check=check,
            timeout=_WAIT_SECONDS,
        ).stdout
