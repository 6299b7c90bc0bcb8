"""Commands that start, stop, retry and shorten a conversation."""

from dataclasses import dataclass

from keel.api import (
    Draft,
    Keel,
    KeelError,
    Session,
    StartedAction,
    Submission,
    TranscriptPage,
    TurnEnded,
)
from keel.lsp import messages as m
from keel.lsp.commands.registry import command
from keel.lsp.pages import Pages
from keel.lsp.places import Places
from keel.lsp.progress import TurnReporter


@dataclass
class TurnCommands:
    keel: Keel
    pages: Pages
    places: Places
    reporter: TurnReporter

    @command("keel.prompt", positional=("text",), needs_settings=True)
    async def prompt(self, params: m.PromptParams) -> m.SessionResult:
        focus = self.places.focus(params)
        if params.session:
            session = await self.keel.sessions.get(params.session)
        else:
            session = await self.keel.turns.current_or_new(focus.path if focus else None)
        submission = Submission(
            params.text, params.agent, params.model, params.delivery, focus,
            effort=params.effort, images=params.images, git_diff=params.git_diff,
        )  # fmt: skip
        was_running = session.is_running
        session = await self.keel.turns.send(session, submission)
        self.keel.sessions.make_current(session.id)
        if not (params.wait or was_running):
            await self.reporter.show_turn(session)
        return await self._result(session, await session.wait() if params.wait else None)

    @command("keel.retry", needs_settings=True)
    async def retry(self, params: m.RetryParams) -> m.SessionResult:
        session = await self._session(params)
        await session.retry()
        if not params.wait:
            await self.reporter.show_turn(session)
        return await self._result(session, await session.wait() if params.wait else None)

    @command("keel.cancel")
    async def cancel(self, params: m.SessionOrFileParams) -> m.CancelResult:
        drafts = await self.keel.turns.cancel(params.session)
        self.reporter.report_unsent(drafts, returned_to_client=True)
        return m.CancelResult(drafts)

    @command("keel.withdraw")
    async def withdraw(self, params: m.WithdrawParams) -> Draft:
        return await (await self._session(params)).withdraw(params.id)

    @command("keel.compact", needs_settings=True)
    async def compact(self, params: m.CompactParams) -> m.SessionResult:
        session = await self._session(params)
        await session.compact(params.focus)
        ended = (await session.wait_for_summary())[0] if params.wait else None
        return await self._result(session, ended)

    @command("keel.pin")
    async def pin(self, params: m.PinParams) -> None:
        session, position = await self._session(params), params.position
        if params.line is not None:
            if position is not None:
                raise KeelError("Give `position` or `line`, not both.")
            if (position := (await session.transcript()).message_at(params.line)) is None:
                raise KeelError("This line is not part of a prompt, a reply or a tool's result.")
        await session.pin(position, params.pinned)

    @command("keel.action", needs_settings=True)
    async def action(self, params: m.ActionParams) -> m.SessionResult:
        if (focus := self.places.focus(params)) is None:
            raise KeelError("A code action needs the `uri` of a file.")
        if params.session and not params.text:
            raise KeelError("To refine an action, say in `text` what should be different.")
        if params.action != "comment":
            started = await self.keel.actions.run(params.action, focus, params.text, params.session)
        elif (found := self.places.comment(params)) is None:
            raise KeelError("There is no `keel:` comment on this line.")
        elif params.text not in (None, found[0].words):
            raise KeelError(
                "The comment has changed since this action was offered. Choose it again."
            )
        else:
            started = await self.keel.actions.run_comment(*found, params.session)
        # An editor may never reload a transcript that is a real file.
        if not (started.joined_a_turn or (started.is_question and self.pages.are_virtual)):
            self.reporter.report_reply(started.session)
        return await self._action_result(started, show=started.is_question)

    @command("keel.runCommand", needs_settings=True)
    async def run_command(self, params: m.RunCommandParams) -> m.SessionResult:
        focus = self.places.focus(params)
        project = self.keel.project(focus.path if focus else None)
        started = await self.keel.actions.run_slash_command(
            project, params.name, params.arguments, focus
        )
        return await self._action_result(started, show=True)

    async def _session(self, params: m.SessionParams) -> Session:
        return await self.keel.sessions.first_of(params.session, self.keel.sessions.shown_id)

    async def _action_result(self, started: StartedAction, show: bool) -> m.SessionResult:
        if show:
            await self.pages.show(TranscriptPage(started.session.id), take_focus=False)
        return await self.pages.session_result(started.session.id)

    async def _result(self, session: Session, ended: TurnEnded | None) -> m.SessionResult:
        result = await self.pages.session_result(session.id)
        if ended:
            result.outcome, result.message = ended.outcome, ended.message
        return result
