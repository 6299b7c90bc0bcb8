"""Explains what the model is given and why. It stores nothing, and calls no model."""

from contextlib import suppress
from pathlib import Path

from msgspec.structs import replace

from keel.agent.runtime import Runtime
from keel.app.sessions import Sessions
from keel.app.views.context_report import ContextReport
from keel.app.views.inspection import (
    findings_for_file,
    instructions_for,
    report_next_request,
    report_past_request,
    source_statuses,
)
from keel.config.findings import Finding
from keel.config.loading import check_settings, is_settings_file
from keel.context.rules.locations import is_rule_file
from keel.context.source_status import SourceStatus
from keel.conversation.errors import KeelError
from keel.conversation.markdown import code_block, escape_inline
from keel.conversation.text import estimate_tokens


def is_read_by_keel(path: Path) -> bool:
    """Return whether the file is a rule file, a skill or a settings file."""
    return _holds_instructions(path) or is_settings_file(path)


class Inspector:
    def __init__(self, runtime: Runtime, sessions: Sessions) -> None:
        self._runtime, self._sessions = runtime, sessions

    async def report(
        self, session: str | None = None, file: Path | None = None, step: int | None = None
    ) -> ContextReport:
        """Describe the next request, or that of an earlier `step`, counted from 1.

        With no session, it is what a new one would be given. `file` adds that file's rules.
        """
        builder, branch = await self._runtime.builder_and_branch(session, file)
        if step is not None:
            report = await report_past_request(session, builder, branch, step)
        else:
            report = await report_next_request(session, builder, branch, file and file.resolve())
        if session is None:
            return report
        return replace(report, ledger=tuple((await self._runtime.session(session)).ledger.rows))

    async def instructions(self, session: str | None, file: Path) -> list[SourceStatus]:
        """List the rules that apply to a file, and whether the session's model has them."""
        return instructions_for(
            file.resolve(), *await self._runtime.builder_and_branch(session, file)
        )

    async def findings(self, file: Path, text: str = "") -> list[Finding]:
        """List what is wrong in a rule file, a skill, or a settings file with that text."""
        if is_settings_file(file):
            project = self._runtime.project(file)
            return check_settings(file, text, project.folder, project.trust)
        return await findings_for_file(file, *await self._runtime.builder_and_branch(None, file))

    async def cost_summary(self, file: Path, text: str) -> str | None:
        """Say in a few words what a rule file or a skill costs, and whether the model has it."""
        if not _holds_instructions(file):
            return None
        items = []
        with suppress(KeelError):  # The count still holds, and the context page shows the error.
            builder, branch = await self._runtime.builder_and_branch(self._sessions.shown_id, file)
            items = await source_statuses(builder, branch, file.resolve())
        item = next((i for i in items if i.path and Path(i.path).resolve() == file.resolve()), None)
        summary = f"about {(item and item.tokens) or estimate_tokens(text):,} tokens"
        if item is None:
            return summary
        # For a file that is left out, a diagnostic gives the reason.
        return f"{summary}, {item.state if item.state in ('shadowed', 'skipped') else item.status}"

    async def describe_file(self, file: Path, line: int) -> str:
        """Return Markdown for a hover in a file: its rules, in full on the first line."""
        if (mode := self._runtime.project(file).settings.hover) == "off":
            return ""
        findings = await self.findings(file) if _holds_instructions(file) else []
        blocks = [
            f"**Keel leaves this file out.** {escape_inline(f.message)}"
            for f in findings
            if f.state
        ]
        try:
            items = await self.instructions(session := self._sessions.shown_id, file)
        except KeelError:  # The rules still apply, and a prompt will say what is wrong.
            items = await self.instructions(session := None, file)
        if items and (line == 0 or is_rule_file(file)):
            blocks.append(_describe_in_full(items, session))
        elif items and (mode == "everywhere" or any(item.has_it and item.reach for item in items)):
            links = (f"{_link(item)} ({escape_inline(item.status)})" for item in items)
            blocks.append(f"Keel: {', '.join(links)}")
        return "\n\n".join(blocks)

    async def describe_transcript_line(self, id: str, line: int) -> str:
        """Return Markdown for a hover on a context change: what the model was told there."""
        session = await self._sessions.get(id)
        if (await session.state()).project.settings.hover == "off":
            return ""
        blocks = (await session.transcript()).blocks_with_lines()
        sections = next((block.sections for first, block in blocks if first == line), ())
        return "\n\n".join(
            f"**{escape_inline(section.label)}**\n\n{code_block(section.text)}"
            for section in sections
        )


def _holds_instructions(path: Path) -> bool:
    return path.name == "SKILL.md" or is_rule_file(path)


def _describe_in_full(items: list[SourceStatus], session: str | None) -> str:
    session_label = f"session {session}" if session else "no session yet"
    blocks = [f"**Keel's instructions for this file** ({session_label})"]
    for item in items:
        blocks.append(f"{_link(item)}: {escape_inline(item.status)}, about {item.tokens:,} tokens")
        if item.text:
            blocks.append(code_block(item.text))
    return "\n\n".join(blocks)


def _link(item: SourceStatus) -> str:
    label = escape_inline(item.label)
    return f"[{label}]({Path(item.path).as_uri()})" if item.path else label
