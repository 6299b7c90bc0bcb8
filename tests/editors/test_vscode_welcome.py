"""A first run of the extension, with no server and no API key."""

import shlex

from playwright.async_api import expect

from tests.support.harness import write_files
from tests.support.model import Fail
from tests.support.vscode import KEEL, SHARED_EDITOR

pytestmark = SHARED_EDITOR

KEYLESS_SERVER = f"""#!/bin/sh
[ "$ANTHROPIC_API_KEY" = scripted-anthropic-key ] && unset ANTHROPIC_API_KEY
exec {shlex.quote(str(KEEL))} "$@"
"""


async def test_a_first_run_leads_from_no_server_to_a_working_model(vscode):
    await vscode.open_window({"keel.path": str(vscode.state / "keel")})
    await vscode.command("Keel: Open Chat")
    await expect(vscode.button("Open Settings")).to_be_visible()
    await vscode.screenshot("chat-no-server")
    await vscode.button("Open Settings").click()
    await expect(vscode.page.locator(".settings-editor")).to_be_visible()
    await vscode.command("View: Close All Editors")
    write_files(vscode.state, {"keel": KEYLESS_SERVER})
    (vscode.state / "keel").chmod(0o755)
    await vscode.button("Try again").click()
    await expect(vscode.button("Connect a model")).to_be_visible()
    await vscode.command("Notifications: Clear All Notifications")
    await vscode.prompt("Too soon")
    await expect(vscode.notifications).to_contain_text("Run `Keel: Connect a Model`")
    await expect(vscode.input).to_have_value("Too soon")
    await expect(vscode.chat.get_by_role("alert")).to_have_count(1)
    await vscode.input.clear()
    await vscode.screenshot("chat-no-key")
    await vscode.button("Connect a model").click()
    await vscode.pick("anthropic")
    await vscode.page.wait_for_selector(".quick-input-widget input[type=password]")
    await vscode.answer("typed-in-key")
    await expect(vscode.button("Connect a model")).to_be_hidden()
    await expect(vscode.button("Model: anthropic/")).to_be_visible()
    await vscode.command("Notifications: Clear All Notifications")
    await vscode.screenshot("chat-empty")

    vscode.model.script(Fail(401, "invalid x-api-key"))
    await vscode.prompt("Hello")
    failure = vscode.chat.locator(".item.failure")
    await expect(failure).to_contain_text("Run Keel: Connect a Model")
    await expect(failure).not_to_contain_text("ANTHROPIC_API_KEY")
