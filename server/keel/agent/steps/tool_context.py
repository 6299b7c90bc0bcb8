"""Gives tools what they need of a session."""

from dataclasses import dataclass
from functools import partial
from pathlib import Path

import msgspec

from keel.agent.session import Session
from keel.agent.steps.delegation import delegate
from keel.agent.steps.guarding import guard_for
from keel.agent.steps.step import Step
from keel.context.registry import sample_of
from keel.context.rules.file import Rule
from keel.context.seen_files import SeenFiles
from keel.context.source import Scope
from keel.context.told import Told
from keel.conversation.entries import Prompt, Reply, ToolResult
from keel.conversation.parts import Media
from keel.conversation.text import BYTES_PER_TOKEN
from keel.history.readable import media_of, words_of
from keel.tools.tool import Limits, ToolContext

_RESULT_SHARE_OF_WINDOW = 1 / 6
_SMALLEST_RESULT = 500


def tool_context(session: Session, step: Step, calls: int) -> ToolContext:
    project, model = session.project, step.provider.model
    wanted = project.settings.tool_output
    # Together, one step's results have to fit in what a compaction keeps, or they are never seen.
    tokens = min(step.budget.window * _RESULT_SHARE_OF_WINDOW, step.budget.unseen * 0.8 / calls)
    share = max(int(tokens * BYTES_PER_TOKEN), _SMALLEST_RESULT)
    return ToolContext(
        home=project.folder,
        files=session.workspace.files,
        guard=guard_for(session, step.agent),
        outputs=session.outputs,
        limits=Limits(wanted.max_lines, min(wanted.max_bytes, share)),
        settings=project.settings,
        model=model,
        briefing=SessionBriefing(session, step),
        journal=session.owner.journal,
        turn=session.owner.progress.turn,
        session=session.owner.id,
        show=lambda text: None,
        delegate=partial(delegate, session, step),
        jobs=session.jobs,
        mcp=project.mcp,
        memory=project.memory,
        executor=session.workspace.executor,
    )


@dataclass(frozen=True, slots=True)
class SessionBriefing:
    """Implements `Briefing`."""

    session: Session
    step: Step

    @property
    def seen(self) -> SeenFiles:
        return self._told.files

    def has_unseen_rules(self, path: Path) -> bool:
        project, scope, real = self.session.project, self._scope, path.resolve()
        for source in project.rules.for_file(real, scope):
            if (sample := sample_of(source, scope)) and not sample.problem:
                known = self._told.snapshot.get(source.key)
                if not known or msgspec.json.decode(known.value, type=Rule).reach != source.reach:
                    return True
        return bool(project.rules.claims_for(real, scope) - project.declined)

    def is_instructions(self, path: Path) -> bool:
        return self.session.project.rules.is_given(path, self._scope, self._told.snapshot)

    def stored(self, position: int) -> tuple[str, tuple[Media, ...]] | None:
        entry = next((each for each in self.session.log.branch if each.position == position), None)
        if not isinstance(entry, Prompt | Reply | ToolResult):
            return None
        return words_of(entry), media_of(entry)

    def skills(self) -> list[str]:
        return self.session.project.skills.for_model(self._scope)

    @property
    def _told(self) -> Told:
        return self.session.composer.told(self.session.log.branch)

    @property
    def _scope(self) -> Scope:
        return self.session.composer.scope(self.session.log.branch, self.step)
