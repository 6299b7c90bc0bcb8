"""Builds the `ToolContext`, through which tools reach the session."""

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
_MIN_RESULT_BYTES = 500


def build_tool_context(session: SessionState, step: Step, calls: int) -> ToolContext:
    project, model = session.project, step.provider.model
    configured = project.settings.tool_output
    # One step's results must together fit in what a compaction keeps, or the model never sees them.
    tokens = min(
        step.budget.window * _RESULT_SHARE_OF_WINDOW, step.budget.unseen_results * 0.8 / calls
    )
    max_bytes = max(int(tokens * BYTES_PER_TOKEN), _MIN_RESULT_BYTES)
    return ToolContext(
        home=project.folder,
        workspace=session.workspace,
        guard=build_guard(session, step.agent),
        outputs=session.outputs,
        limits=OutputLimits(configured.max_lines, min(configured.max_bytes, max_bytes)),
        settings=project.settings,
        model=model,
        view=SessionContextView(session, step),
        changes=session.changes,
        turn=session.owner.turn_state.turn,
        session=session.owner.id,
        notify=session.owner.notify_once,
        stream_output=lambda text: None,
        delegate=partial(run_subagent, session, step),
        jobs=session.jobs,
        mcp=project.mcp,
        memory=project.memory,
        survey=project.survey,
    )


@dataclass(frozen=True, slots=True)
class SessionContextView:
    """Implements `ContextView`, which tells tools what the model has in its context."""

    session: SessionState
    step: Step

    @property
    def seen(self) -> SeenFiles:
        return self._state.files

    def has_unseen_rules(self, path: Path) -> bool:
        project, scope, real_path = self.session.project, self._scope, path.resolve()
        for source in project.rules.for_file(real_path, scope):
            if (sample := sample_source(source, scope)) and not sample.problem:
                snapshot = self._state.snapshot.get(source.key)
                if (
                    not snapshot
                    or msgspec.json.decode(snapshot.value, type=RuleText).reach != source.reach
                ):
                    return True
        return bool(project.rules.trust_items_for(real_path, scope) - project.declined_trust)

    def is_loaded_as_instructions(self, path: Path) -> bool:
        return self.session.project.rules.is_in_context(path, self._scope, self._state.snapshot)

    def stored_entry(self, position: int) -> tuple[str, tuple[Media, ...]] | None:
        for entry in self.session.log.branch:
            if entry.position == position and isinstance(entry, Prompt | Reply | ToolResult):
                return entry_text(entry), entry_media(entry)
        return None

    def skills(self) -> list[str]:
        return self.session.project.skills.for_model(self._scope)

    @property
    def _state(self) -> ContextState:
        return self.session.request_builder.context_state(self.session.log.branch)

    @property
    def _scope(self) -> Scope:
        return self.session.request_builder.scope(self.session.log.branch, self.step)
