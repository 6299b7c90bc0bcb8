"""Commands about a project: its trust, memory, slash commands and review findings."""

from keel.lsp import messages as m
from keel.lsp.commands.registry import command
from keel.lsp.connection import Connection


@command("keel.trust")
async def trust(conn: Connection, params: m.SessionOrFileParams) -> None:
    project = conn.keel.project(file := conn.places.file(params.uri))
    if not await project.ask_for_trust(file):
        conn.client.show_message(f"Nothing that is saved in {project.folder} waits for your trust.")
    conn.diagnostics.check_all()


@command("keel.showMemory")
async def show_memory(conn: Connection, params: m.FileParams) -> m.MemoryResult:
    memory = conn.keel.project(conn.places.file(params.uri)).memory()
    message = f"Notes in {memory.folder}: {', '.join(file.name for file in memory.files) or 'none'}"
    conn.client.show_message(message if memory.enabled else f"Memory is off. {message}")
    notes = [m.NoteInfo(file.stem, file.as_uri()) for file in memory.files]
    return m.MemoryResult(memory.enabled, memory.folder.as_uri(), notes)


@command("keel.commands")
async def slash_commands(conn: Connection, params: m.FileParams) -> list[m.SlashCommandInfo]:
    commands = conn.keel.project(conn.places.file(params.uri)).slash_commands()
    return [m.SlashCommandInfo(slash.name, slash.description) for slash in commands]


@command("keel.clearFindings")
async def clear_findings(conn: Connection, params: m.Params) -> None:
    conn.diagnostics.show_review(())
