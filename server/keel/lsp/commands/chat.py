"""Commands behind a chat panel: item details, completion, pickers and keys."""

from keel.api import Completion, ItemDetail
from keel.lsp import messages as m
from keel.lsp.commands.registry import command
from keel.lsp.connection import Connection


@command("keel.chat")
async def resend(conn: Connection, params: m.ChatParams) -> None:
    await conn.keel.chat.resend(params.earlier)


@command("keel.detail")
async def detail(conn: Connection, params: m.DetailParams) -> ItemDetail:
    return await conn.keel.chat.detail(params.index)


@command("keel.complete")
async def complete(conn: Connection, params: m.CompleteParams) -> Completion:
    return await conn.keel.chat.complete(params.text)


@command("keel.history")
async def history(conn: Connection, params: m.Params) -> list[str]:
    return await (await conn.keel.current_project()).prompt_history()


@command("keel.choices")
async def choices(conn: Connection, params: m.ChoicesParams) -> list[m.ChoiceInfo]:
    project, status = await conn.keel.current_project(), await conn.keel.status()
    match params.of:
        case "agent":
            details, current = project.agents(), status.agent
        case "effort":
            details = dict.fromkeys(project.efforts(status.model), "")
            current = status.effort or ""
        case "model":
            details, current = await project.models(), status.model
            if current and current not in details:
                details = {current: ""} | details
    return [m.ChoiceInfo(value, detail, value == current) for value, detail in details.items()]


@command("keel.choose")
async def choose(conn: Connection, params: m.ChooseParams) -> None:
    await conn.keel.turns.choose(params.agent, params.model, params.effort)


@command("keel.providers")
async def providers(conn: Connection, params: m.Params) -> list[m.ProviderSummary]:
    return [
        m.ProviderSummary(info.name, bool(info.key_source), info.is_local, info.key_variable)
        for info in (await conn.keel.current_project()).providers()
        if not info.needs_settings
    ]


@command("keel.setKey")
async def set_key(conn: Connection, params: m.SetKeyParams) -> m.SetKeyResult:
    project = await conn.keel.current_project()
    return m.SetKeyResult(
        await project.set_key(params.provider, params.key, hold_if_no_keyring=True)
    )
