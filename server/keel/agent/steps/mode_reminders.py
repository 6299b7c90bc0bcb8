"""Tells the model of a switch between building, planning and answering, once for each."""

from pathlib import Path

from keel.agent.definitions.agents import ASK, BUILD, PLAN, Agent
from keel.conversation.entries import Compaction, Entry, Reminder
from keel.conversation.log_reducer import LogReducer
from keel.prompt_files import PromptFile

_prompt = PromptFile("reminders")


class ModeReminders(LogReducer):
    def reminder_for(self, agent: Agent, plan_file: Path) -> Reminder | None:
        mode = PLAN.name if agent.name == PLAN.name else ASK.name if agent.read_only else BUILD.name
        if mode == self._mode:
            return None
        texts = [self._switch_to(mode, plan_file)]
        if plan_file.exists():
            texts.append(_prompt("plan-file", plan=plan_file))
        return Reminder(kind=mode, text="\n".join(texts))

    def _switch_to(self, mode: str, plan_file: Path) -> str:
        if mode == PLAN.name:
            return _prompt("plan", plan=plan_file)
        if mode == ASK.name:
            return _prompt("ask")
        return _prompt("build") if self._mode == PLAN.name else _prompt("build-after-ask")

    def _reset(self, branch: list[Entry]) -> None:
        self._mode, self._told_at = BUILD.name, -1

    def _apply(self, entry: Entry) -> None:
        if isinstance(entry, Reminder) and entry.kind in (BUILD.name, PLAN.name, ASK.name):
            self._mode, self._told_at = entry.kind, entry.position
        elif isinstance(entry, Compaction) and self._told_at < entry.kept_from:
            self._mode = BUILD.name  # The reminder has gone out of view.
