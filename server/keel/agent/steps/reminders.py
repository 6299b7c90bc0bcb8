"""Tells the model of a switch between building, planning and answering, once for each."""

from pathlib import Path

from keel.agent.definitions.agents import ASK, BUILD, PLAN, Agent
from keel.conversation.entries import Compaction, Entry, Reminder
from keel.conversation.follower import Follower
from keel.wording import Wording

_say = Wording("reminders")


class Modes(Follower):
    def reminder_for(self, agent: Agent, plan_file: Path) -> Reminder | None:
        mode = PLAN.name if agent.name == PLAN.name else ASK.name if agent.read_only else BUILD.name
        if mode == self._mode:
            return None
        texts = [self._switch_to(mode, plan_file)]
        if plan_file.exists():
            texts.append(_say("plan-file", plan=plan_file))
        return Reminder(kind=mode, text="\n".join(texts))

    def _switch_to(self, mode: str, plan_file: Path) -> str:
        if mode == PLAN.name:
            return _say("plan", plan=plan_file)
        if mode == ASK.name:
            return _say("ask")
        return _say("build") if self._mode == PLAN.name else _say("build-after-ask")

    def _restart(self, branch: list[Entry]) -> None:
        self._mode, self._told_at = BUILD.name, -1

    def _take(self, entry: Entry) -> None:
        if isinstance(entry, Reminder) and entry.kind in (BUILD.name, PLAN.name, ASK.name):
            self._mode, self._told_at = entry.kind, entry.position
        elif isinstance(entry, Compaction) and self._told_at < entry.kept_from:
            self._mode = BUILD.name  # The reminder has gone out of view.
