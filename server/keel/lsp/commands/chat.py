"""Commands behind a chat panel: item details, completion, pickers and keys."""

from dataclasses import dataclass

from keel.api import Completion, ItemDetail, Keel
from keel.lsp import messages as m
from keel.lsp.commands.registry import command


@dataclass
class ChatCommands:
    keel: Keel

    @command("keel.chat")
    async def resend(self, params: m.ChatParams) -> None:
        await self.keel.chat.resend(params.earlier)

    @command("keel.detail")
    async def detail(self, params: m.DetailParams) -> ItemDetail:
        return await self.keel.chat.detail(params.index)

    @command("keel.complete")
    async def complete(self, params: m.CompleteParams) -> Completion:
        return await self.keel.chat.complete(params.text)

    @command("keel.history")
    async def history(self, params: m.Params) -> list[str]:
        return await (await self.keel.current_project()).prompt_history()

    @command("keel.choices")
    async def choices(self, params: m.ChoicesParams) -> list[m.ChoiceInfo]:
        project, status = await self.keel.current_project(), await self.keel.status()
        match params.of:
            case "agent":
                found, current = project.agents(), status.agent
            case "effort":
                found, current = (
                    dict.fromkeys(project.efforts(status.model), ""),
                    status.effort or "",
                )
            case "model":
                found, current = await project.models(), status.model
                if current and current not in found:
                    found = {current: ""} | found
        return [m.ChoiceInfo(value, detail, value == current) for value, detail in found.items()]

    @command("keel.choose")
    async def choose(self, params: m.ChooseParams) -> None:
        await self.keel.turns.choose(params.agent, params.model, params.effort)

    @command("keel.providers")
    async def providers(self, params: m.Params) -> list[m.ProviderSummary]:
        return [
            m.ProviderSummary(info.name, bool(info.key_source), info.is_local, info.key_variable)
            for info in (await self.keel.current_project()).providers()
            if not info.needs_settings
        ]

    @command("keel.setKey")
    async def set_key(self, params: m.SetKeyParams) -> m.SetKeyResult:
        project = await self.keel.current_project()
        return m.SetKeyResult(
            await project.set_key(params.provider, params.key, hold_if_no_keyring=True)
        )
