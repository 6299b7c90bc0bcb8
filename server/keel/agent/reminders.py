"""Tells the model when it enters or leaves plan mode, once for each switch."""

from pathlib import Path

from keel.agent.agents import Agent
from keel.conversation.entries import Compaction, Entry, Reminder
from keel.conversation.follower import Follower
from keel.wording import Wording

_say = Wording("reminders")


class Modes(Follower):
    def reminder_for(self, agent: Agent, plan_file: Path) -> Reminder | None:
        if agent.read_only == self._planning:
            return None
        texts = [_say("plan", plan=plan_file) if agent.read_only else _say("build")]
        if plan_file.exists():
            texts.append(_say("plan-file", plan=plan_file))
        return Reminder(kind="plan" if agent.read_only else "build", text="\n".join(texts))

    def _restart(self, branch: list[Entry]) -> None:
        self._planning, self._told_at = False, -1

    def _take(self, entry: Entry) -> None:
        if isinstance(entry, Reminder) and entry.kind in ("plan", "build"):
            self._planning, self._told_at = entry.kind == "plan", entry.position
        elif isinstance(entry, Compaction) and self._told_at < entry.kept_from:
            self._planning = False  # The reminder has gone out of view.
