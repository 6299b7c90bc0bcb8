"""A real VS Code with the packed extension: code-server, in Chromium, driven by Playwright.

    from tests.support.vscode import vscode  # noqa: F401

    async def test_it(vscode, model):
        await vscode.start()
        await vscode.prompt("Hello")
        await expect(vscode.chat.get_by_text("Hi")).to_be_visible()

With KEEL_TEST_SHOTS set to a folder, `shoot` saves pictures there.
"""

import asyncio
import contextlib
import functools
import json
import os
import re
import shutil
import signal
import subprocess
from pathlib import Path
from urllib.parse import quote

import pytest
from playwright.async_api import async_playwright, expect

from tests.support.command import PROGRAM as KEEL

EXTENSION = Path(__file__).parents[2] / "editors" / "vscode"
_PATIENCE = 40_000
_OWN_ENVIRONMENT = dict(os.environ)  # Packing needs the developer's caches, not a test's HOME.
_THEMES = {"dark": "Dark Modern", "light": "Light Modern"}
_SETTINGS = {
    "keel.path": str(KEEL),
    "files.autoSave": "off",  # code-server's own default would hide a missing save.
    "chat.disableAIFeatures": True,
    "extensions.autoCheckUpdates": False,
    "extensions.autoUpdate": False,
    "extensions.ignoreRecommendations": True,
    "git.enabled": False,
    "remote.autoForwardPorts": False,
    "telemetry.telemetryLevel": "off",
    "typescript.disableAutomaticTypeAcquisition": True,
    "update.mode": "none",
    "window.autoDetectColorScheme": True,  # So the browser's scheme picks the theme.
    "workbench.preferredDarkColorTheme": _THEMES["dark"],
    "workbench.preferredLightColorTheme": _THEMES["light"],
    "workbench.quickOpen.closeOnFocusLost": False,  # The chat takes the focus a moment late.
    "workbench.secondarySideBar.defaultVisibility": "hidden",
    "workbench.startupEditor": "none",
}
_BROWSER_OPTIONS = [
    "--disable-gpu",
    "--disable-background-networking",
    "--disable-component-update",
    "--no-proxy-server",
    "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
]


@pytest.fixture
async def vscode(model, project, tmp_path_factory):
    """An editor on the project. Lay out the files and the environment, then `start` it."""
    missing = [name for name in ("code-server", "chromium", "npm") if not shutil.which(name)]
    if not (EXTENSION / "node_modules").is_dir():
        missing.append("editors/vscode/node_modules")
    if missing:
        (pytest.fail if os.environ.get("CI") else pytest.skip)(f"Cannot find {missing[0]}.")
    expect.set_options(timeout=_PATIENCE)
    vsix = packed(tmp_path_factory.getbasetemp())
    async with contextlib.AsyncExitStack() as cleanup:
        yield VSCode(project, tmp_path_factory.mktemp("code"), vsix, cleanup)


class VSCode:
    def __init__(self, project, state, vsix, cleanup):
        self.project = project
        self.state = state
        """Holds `data`, with the user's settings and the logs, and `extensions`."""
        self._vsix = vsix
        self._cleanup = cleanup
        self._settings = dict(_SETTINGS)

    async def start(self, settings=None, *, trusted=True):
        """Opens the project. With `trusted=False`, Workspace Trust is on and not yet given."""
        self.configure(settings or {})
        url = await self._serve(trusted)
        playwright = await self._cleanup.enter_async_context(async_playwright())
        browser = await playwright.chromium.launch(
            executable_path=shutil.which("chromium"), args=_BROWSER_OPTIONS
        )
        self._cleanup.push_async_callback(browser.close)
        self.page = await browser.new_page(
            viewport={"width": 1280, "height": 800},
            color_scheme="dark",
            permissions=["clipboard-read", "clipboard-write"],
        )
        self.page.set_default_timeout(_PATIENCE)
        self._cleanup.push_async_callback(self._shoot_as_is, "last")
        await self.page.goto(f"{url}?folder={quote(str(self.project))}")
        await self.page.wait_for_selector(".monaco-workbench .statusbar-item")

    def configure(self, settings):
        """Changes the user's settings, from the next start or reload on. None removes one."""
        merged = self._settings | settings
        self._settings = {name: value for name, value in merged.items() if value is not None}
        path = self.state / "data" / "User" / "settings.json"
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(json.dumps(self._settings))

    async def reload(self):
        """Reloads the window, which starts the extension and the server anew."""
        await self.page.reload()
        await self.page.wait_for_selector(".monaco-workbench .statusbar-item")

    async def command(self, title):
        """Runs the palette's command with that title, such as `Keel: New Session`."""
        await self._quick_open(f">{title}", title)

    async def open(self, name):
        await self._quick_open(name, Path(name).name)
        await expect(self.active_tab).to_contain_text(Path(name).name)

    async def pick(self, label):
        """Chooses from the quick pick that is open."""
        await self._rows.filter(has_text=label).first.click()

    async def answer(self, text):
        """Types into the input box that is open, and accepts it."""
        await self._quick_input.fill(text)
        await self._quick_input.press("Enter")

    async def prompt(self, text):
        """Sends a prompt from the chat, which is shown first if need be."""
        if not await self.page.locator("iframe.webview").is_visible():
            await self.page.locator(".activitybar").get_by_label("Keel").first.click()
        await self.input.fill(text)
        await self.input.press("Enter")

    async def theme(self, kind):
        """Switches to the `dark` or the `light` theme."""
        await self.page.emulate_media(color_scheme=kind)
        await self.page.wait_for_selector(
            f".monaco-workbench.{'vs' if kind == 'light' else 'vs-dark'}"
        )

    async def shoot(self, name):
        """Saves NAME-light.png and NAME-dark.png, if pictures were asked for."""
        if os.environ.get("KEEL_TEST_SHOTS"):
            for kind in ("light", "dark"):
                await self.theme(kind)
                await self.page.wait_for_timeout(700)  # Webviews and syntax colours follow later.
                await self._shoot_as_is(f"{name}-{kind}")

    @property
    def chat(self):
        """The page inside the chat view."""
        return self.page.frame_locator("iframe.webview").frame_locator("#active-frame")

    @property
    def input(self):
        return self.chat.get_by_label("Prompt", exact=True)

    @property
    def active_tab(self):
        return self.page.locator(".editor-group-container.active .tab.active")

    @property
    def editor(self):
        """The visible lines of the active editor; in a diff, of its right side."""
        return self.page.locator(".editor-group-container.active .view-lines").last

    @property
    def notices(self):
        return self.page.locator(".notifications-toasts .notification-list-item")

    @property
    def _quick_input(self):
        return self.page.locator(".quick-input-widget .quick-input-box input")

    @property
    def _rows(self):
        # A closed list keeps its rows, and the next one fills them with other words.
        return self.page.locator(".quick-input-widget .monaco-list-row:visible")

    async def _quick_open(self, typed, label):
        row = self._rows.filter(has=self.page.get_by_text(label, exact=True)).first
        # The list is made once, so what an extension adds later needs it opened again.
        for _ in range(_PATIENCE // 2000):
            await self.page.keyboard.press("F1")
            with contextlib.suppress(AssertionError):
                await expect(self._quick_input).to_be_focused(timeout=2000)
                await self._quick_input.fill(typed)
                await expect(row).to_be_visible(timeout=2000)
                return await row.click()
            await self.page.keyboard.press("Escape")
        raise AssertionError(f"The palette never offered {label!r}")

    async def _shoot_as_is(self, name):
        if folder := os.environ.get("KEEL_TEST_SHOTS"):
            await self.page.screenshot(path=Path(folder) / f"{name}.png")

    async def _serve(self, trusted):
        code = [*_code_server(), "--user-data-dir", self.state / "data"]
        code += ["--extensions-dir", self.state / "extensions"]
        _run([*code, "--install-extension", self._vsix])
        code += ["--bind-addr", "127.0.0.1:0", "--auth", "none"]
        code += ["--disable-telemetry", "--disable-update-check"]
        code += ["--disable-workspace-trust"] if trusted else []
        log = self.state / "code-server.log"
        with log.open("w") as output:
            server = subprocess.Popen(
                code, stdin=subprocess.DEVNULL, stdout=output, stderr=output, process_group=0
            )
        self._cleanup.callback(_end, server)
        while not (found := re.search(r"listening on (http://\S+/)", log.read_text())):
            assert server.poll() is None, log.read_text()
            await asyncio.sleep(0.05)
        return found[1]


@functools.cache
def packed(folder):
    vsix = folder / "keel.vsix"
    _run(["npm", "run", "package", "--", vsix], cwd=EXTENSION, env=_OWN_ENVIRONMENT)
    return vsix


def _code_server():
    """conda's launcher splits arguments at spaces and takes any node, so it is passed over."""
    launcher = Path(shutil.which("code-server")).resolve()
    entry = launcher.parents[1] / "share" / "code-server" / "out" / "node" / "entry.js"
    return [launcher.with_name("node"), entry] if entry.exists() else [launcher]


def _run(command, **options):
    done = subprocess.run(command, capture_output=True, text=True, timeout=100, **options)
    assert done.returncode == 0, done.stdout + done.stderr


def _end(server):
    """Ends the group that code-server leads: its extension hosts and their servers too."""
    with contextlib.suppress(ProcessLookupError):
        os.killpg(server.pid, signal.SIGKILL)
    server.wait()
