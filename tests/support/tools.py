"""Real tools on real files, without the loop around them."""

from types import SimpleNamespace

import msgspec

from keel.config.settings import Settings
from keel.execution.local import LocalExecutor
from keel.permissions.guard import PermissionGuard
from keel.permissions.paths import PathPolicy
from keel.permissions.rules import PermissionRules
from keel.providers.model import Model
from keel.store.outputs import OutputFiles
from keel.tools.jobs import Jobs
from keel.tools.tool import OutputLimits, ToolContext
from keel.workspace.files import WorkspaceFiles
from tests.support.editor import FakeEditor


def tool_context(
    home, editor=None, *, lines=2000, size=51_200, settings=None, read_only=False, media=True
):
    """Returns a `ToolContext`. Its editor, `context.files.editor`, allows everything by default."""
    editor = editor or FakeEditor()
    outputs = OutputFiles("session")
    plan = outputs.folder / "plan.md"
    policy = PathPolicy(
        PermissionRules(), [home], [home], lambda: [outputs.folder], plan, read_only
    )
    none_stored = SimpleNamespace(session="session", all=list, is_auto_approve=lambda: False)
    guard = PermissionGuard(editor.ask, policy, none_stored)
    model = Model("test", "model", window=200_000, max_output=8000, images=media, pdfs=media)
    limits = OutputLimits(lines, size)
    no_rules = SimpleNamespace(is_loaded_as_instructions=lambda path: False)
    settings = settings or Settings()
    return ToolContext(
        home,
        WorkspaceFiles(editor),
        guard,
        outputs,
        limits,
        settings,
        model,
        no_rules,
        None,
        0,
        "session",
        lambda message: None,
        lambda text: None,
        None,
        Jobs(outputs),
        None,
        None,
        LocalExecutor(),
    )


async def call(tool, context, **arguments):
    """Arguments are named as the model names them."""
    action = await tool.authorize(msgspec.convert(arguments, tool.arguments, strict=False), context)
    return await action()
