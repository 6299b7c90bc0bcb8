"""Real tools on real files, without the loop around them."""

from contextlib import asynccontextmanager
from dataclasses import replace
from types import SimpleNamespace

import msgspec

from keel.changes.history import ChangeHistory
from keel.config.settings import SandboxSettings, Settings
from keel.permissions.guard import PermissionGuard
from keel.permissions.paths import PathPolicy
from keel.permissions.rules import PermissionRules
from keel.providers.model import Model
from keel.store.outputs import OutputFiles
from keel.store.store import Store
from keel.tools.jobs import Jobs
from keel.tools.sandboxing.survey import PathSurvey
from keel.tools.tool import OutputLimits, ToolContext
from keel.workspace.workspace import Workspace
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
    settings = msgspec.structs.replace(settings or Settings(), sandbox=SandboxSettings(False))
    return ToolContext(
        home,
        Workspace([home], editor.ask, editor),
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
        PathSurvey(),
    )


@asynccontextmanager
async def recording_context(home):
    """Yields a `ToolContext` with a real change history, which jobs and edits need."""
    store, editor = Store(), FakeEditor()
    workspace = Workspace([home], editor.ask, editor)
    changes, session = ChangeHistory(store, workspace), store.create_session(home).id
    context = tool_context(home, editor)
    try:
        yield replace(context, workspace=workspace, changes=changes, session=session)
    finally:
        await context.jobs.close()
        await changes.close()
        await workspace.close()
        store.close()


async def call(tool, context, **arguments):
    """Arguments are named as the model names them."""
    action = await tool.authorize(msgspec.convert(arguments, tool.arguments, strict=False), context)
    return await action()
