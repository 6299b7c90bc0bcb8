"""Commands about a project: its trust, memory, slash commands and review findings."""

from dataclasses import dataclass

from keel.api import Keel
from keel.lsp import messages as m
from keel.lsp.client import Client
from keel.lsp.commands.registry import command
from keel.lsp.diagnostics import Diagnostics
from keel.lsp.places import Places


@dataclass
class ProjectCommands:
    keel: Keel
    client: Client
    places: Places
    diagnostics: Diagnostics

    @command("keel.trust")
    async def trust(self, params: m.SessionOrFileParams) -> None:
        project = self.keel.project(file := self.places.file(params.uri))
        if not await project.ask_for_trust(file):
            self.client.show_message(
                f"Nothing that is saved in {project.folder} waits for your trust."
            )
        self.diagnostics.check_all()

    @command("keel.showMemory")
    async def show_memory(self, params: m.FileParams) -> m.MemoryResult:
        memory = self.keel.project(self.places.file(params.uri)).memory()
        message = (
            f"Notes in {memory.folder}: {', '.join(file.name for file in memory.files) or 'none'}"
        )
        self.client.show_message(message if memory.enabled else f"Memory is off. {message}")
        notes = [m.NoteInfo(file.stem, file.as_uri()) for file in memory.files]
        return m.MemoryResult(memory.enabled, memory.folder.as_uri(), notes)

    @command("keel.commands")
    async def slash_commands(self, params: m.FileParams) -> list[m.SlashCommandInfo]:
        found = self.keel.project(self.places.file(params.uri)).slash_commands()
        return [m.SlashCommandInfo(one.name, one.description) for one in found]

    @command("keel.clearFindings")
    async def clear_findings(self, params: m.Params) -> None:
        self.diagnostics.show_review(())
