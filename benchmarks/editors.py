"""The two clients, each in its real editor, in a session of 2,000 messages."""

import asyncio
import os
import shutil
import time
from contextlib import AsyncExitStack
from pathlib import Path
from statistics import median

from benchmarks.model import Ticking
from benchmarks.site import Site, add_session
from benchmarks.timing import Rows, ms, spread
from tests.support.command import BIN
from tests.support.nvim import Neovim
from tests.support.nvim_chat import NeovimChat
from tests.support.vscode import VSCode

# Each notes the time whenever the chat's text changes, with the newest word: the time it was sent.
_WATCH_BUFFER = """
seen = {}
vim.api.nvim_buf_attach(buffer_of('keelchat'), false, { on_lines = function(_, buf, _, from, _, to)
  local text = table.concat(vim.api.nvim_buf_get_lines(buf, from, to, false))
  local sent = text:sub(-40):match('(%d+%.%d%d%d%d)%s*$')
  if sent then table.insert(seen, { tonumber(sent), vim.uv.hrtime() / 1e9 }) end
end })
"""
_WATCH_PAGE = """body => {
  window.seen = [];
  new MutationObserver((changes) => {
    for (const { target } of changes) {
      const sent = target.textContent.slice(-40).match(/\\d+\\.\\d{4}(?=\\s*$)/);
      if (sent) window.seen.push([Number(sent[0]), Date.now() / 1000]);
    }
  }).observe(body, { subtree: true, childList: true, characterData: true });
}"""
_WORDS, _PAUSE = 200, 0.03
"""The words are sent slowly enough for each to be drawn by itself."""


def neovim(site: Site) -> Rows:
    if not shutil.which("nvim"):
        yield "Neovim", "not on the PATH"
        return
    session, model = add_session(site.folder, int(2000 * site.scale)), site.model
    with Neovim(site.folder) as nvim:
        chat = NeovimChat(nvim)
        nvim.open(site.files[0])
        nvim.lua("require('keel.server').execute('keel.openSession', { session = ... })", session)
        chat.send("Warm up.")
        chat.finished("Warm up.")

        def to_request(number: int) -> float:
            chat.write(f"Prompt {number}.")
            chat.wait_for_draft(f"Prompt {number}.")
            began = time.monotonic()
            chat.type("<C-s><Esc>")
            chat.wait_for_draft("")
            nvim.until("require('keel.status').current().outcome")
            time.sleep(0.3)
            return model.arrived[-1] - began

        yield "Neovim: the send key to the request", ms(median(map(to_request, range(9))))
        nvim.lua(_WATCH_BUFFER)
        model.script.append(Ticking(_WORDS, _PAUSE))
        chat.send("Talk.")
        chat.state("working")
        chat.state("idle")
        yield "Neovim: model text to the buffer", spread(_delays(nvim.lua("return seen"), 0))


def vscode(site: Site) -> Rows:
    if not all(map(shutil.which, ("code-server", "chromium", "npm"))):
        yield "VS Code", "code-server, chromium or npm is not on the PATH"
        return
    to_request, delays = asyncio.run(_in_vscode(site))
    yield "VS Code: Enter to the request", ms(median(to_request))
    yield "VS Code: model text to the page", spread(delays)


async def _in_vscode(site: Site) -> tuple[list[float], list[float]]:
    add_session(site.folder, int(2000 * site.scale))
    (state := site.folder.with_name("vscode")).mkdir()
    async with AsyncExitStack() as cleanup:
        editor, to_request = VSCode(), []
        cleanup.push_async_callback(editor.stop)
        environment = os.environ | {"PATH": BIN + os.pathsep + os.environ["PATH"]}
        # The benchmarks have set HOME to a temporary folder.
        await editor.launch(site.folder, state, Path.home(), environment)
        await editor.prompt("Warm up.")
        await editor.command("Keel: Switch Session…")
        await editor.pick("An earlier session")
        await asyncio.sleep(20)  # VS Code itself is still starting, and walks the tree.
        for number in range(9):
            await editor.input.fill(f"Prompt {number}.")
            began = time.monotonic()
            await editor.page.keyboard.press("Enter")
            await asyncio.sleep(1)
            to_request.append(site.model.arrived[-1] - began)
        body = editor.chat.locator("body")
        await body.evaluate(_WATCH_PAGE)
        site.model.script.append(Ticking(_WORDS, _PAUSE))
        await editor.prompt("Talk.")
        await asyncio.sleep(_WORDS * _PAUSE + 2)
        seen = await body.evaluate("() => window.seen")
    return to_request, _delays(seen, time.time() - time.monotonic())


def _delays(seen: list[list[float]], offset: float) -> list[float]:
    """Return the delay until each word was first seen, by a clock that is `offset` ahead."""
    return [shown - offset - sent for sent, shown in dict(map(tuple, reversed(seen))).items()]
