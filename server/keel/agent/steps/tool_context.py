"""Gives tools what they need of a session."""

from dataclasses import dataclass
from functools import partial
from pathlib import Path

import msgspec

from keel.agent.session_state import SessionState
from keel.agent.steps.permission_setup import build_guard
from keel.agent.steps.step import Step
from keel.agent.steps.subagents import run_subagent
from keel.context.registry import sample_source
from keel.context.rules.file import RuleText
from keel.context.seen_files import SeenFiles
from keel.context.source import Scope
from keel.context.state import ContextState
from keel.conversation.entries import Prompt, Reply, ToolResult
from keel.conversation.parts import Media
from keel.conversation.text import BYTES_PER_TOKEN
from keel.history.plain_text import entry_media, entry_text
from keel.tools.tool import OutputLimits, ToolContext

_RESULT_SHARE_OF_WINDOW = 1 / 6
_SMALLEST_RESULT = 500


def build_tool_context(session: SessionState, step: Step, calls: int) -> ToolContext:
    project, model = session.project, step.provider.model
    wanted = project.settings.tool_output
    # Together, one step's results have to fit in what a compaction keeps, or they are never seen.
    tokens = min(
        step.budget.window * _RESULT_SHARE_OF_WINDOW, step.budget.unseen_results * 0.8 / calls
    )
    share = max(int(tokens * BYTES_PER_TOKEN), _SMALLEST_RESULT)
    return ToolContext(
        home=project.folder,
        files=session.workspace.files,
        guard=build_guard(session, step.agent),
        outputs=session.outputs,
        limits=OutputLimits(wanted.max_lines, min(wanted.max_bytes, share)),
        settings=project.settings,
        model=model,
        view=SessionContextView(session, step),
        journal=session.owner.journal,
        turn=session.owner.turn_state.turn,
        session=session.owner.id,
        stream_output=lambda text: None,
        delegate=partial(run_subagent, session, step),
        jobs=session.jobs,
        mcp=project.mcp,
        memory=project.memory,
        executor=session.workspace.executor,
    )


@dataclass(frozen=True, slots=True)
class SessionContextView:
    """Implements `ContextView`."""

    session: SessionState
    step: Step

    @property
    def seen(self) -> SeenFiles:
        return self._told.files

    def has_unseen_rules(self, path: Path) -> bool:
        project, scope, real = self.session.project, self._scope, path.resolve()
        for source in project.rules.for_file(real, scope):
            if (sample := sample_source(source, scope)) and not sample.problem:
                known = self._told.snapshot.get(source.key)
                if (
                    not known
                    or msgspec.json.decode(known.value, type=RuleText).reach != source.reach
                ):
                    return True
        return bool(project.rules.trust_items_for(real, scope) - project.declined_trust)

    def is_loaded_as_instructions(self, path: Path) -> bool:
        return self.session.project.rules.is_in_context(path, self._scope, self._told.snapshot)

    def stored_entry(self, position: int) -> tuple[str, tuple[Media, ...]] | None:
        entry = next((each for each in self.session.log.branch if each.position == position), None)
        if not isinstance(entry, Prompt | Reply | ToolResult):
            return None
        return entry_text(entry), entry_media(entry)

    def skills(self) -> list[str]:
        return self.session.project.skills.for_model(self._scope)

    @property
    def _told(self) -> ContextState:
        return self.session.request_builder.context_state(self.session.log.branch)

    @property
    def _scope(self) -> Scope:
        return self.session.request_builder.scope(self.session.log.branch, self.step)
