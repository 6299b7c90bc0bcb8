"""Builds the next model request from the log, both to run a step and to inspect one."""

from pathlib import Path

from keel.agent.definitions.agents import ASK, BUILD, PLAN, Agent
from keel.agent.project import Project
from keel.agent.steps.step import Step
from keel.context.epoch import EpochInputs, reconcile
from keel.context.registry import SourceSample
from keel.context.source import Scope
from keel.context.state import ContextState
from keel.conversation.entries import Compaction, Entry, Prompt, Reminder, Reply
from keel.conversation.log_reducer import LogReducer
from keel.conversation.model_request import CacheLifetime, ModelRequest
from keel.conversation.text import sanitize_unicode
from keel.history.projection import Projection
from keel.locations import data_folder
from keel.prompt_files import PromptFile
from keel.workspace.workspace import Workspace

_prompt = PromptFile("reminders")


class TurnState(LogReducer):
    """Tracks the latest prompt and turn, and the tool call ids in use."""

    def _reset(self, branch: list[Entry]) -> None:
        self.prompt: Prompt | None = None
        """The latest prompt, which decides the agent and the model."""
        self.turn = -1
        """The position of the prompt that began the latest turn."""
        self.call_ids: set[str] = set()

    def _apply(self, entry: Entry) -> None:
        if isinstance(entry, Prompt):
            self.prompt = entry
            if not entry.steering:
                self.turn = entry.position
        elif isinstance(entry, Reply):
            self.call_ids.update(call.id for call in entry.calls)


class ModeReminders(LogReducer):
    """Tells the model once about each switch between build, plan and ask mode."""

    def reminder_for(self, agent: Agent, plan_file: Path) -> Reminder | None:
        mode = ASK.name if agent.read_only else BUILD.name
        if agent.name == PLAN.name:
            mode = PLAN.name
        if mode == self._mode:
            return None
        texts = [self._switch_text(mode, plan_file)]
        if plan_file.exists():
            texts.append(_prompt("plan-file", plan=plan_file))
        return Reminder(kind=mode, text="\n".join(texts))

    def _switch_text(self, mode: str, plan_file: Path) -> str:
        if mode == PLAN.name:
            return _prompt("plan", plan=plan_file)
        if mode == ASK.name:
            return _prompt("ask")
        return _prompt("build") if self._mode == PLAN.name else _prompt("build-after-ask")

    def _reset(self, branch: list[Entry]) -> None:
        self._mode, self._reminder_position = BUILD.name, -1

    def _apply(self, entry: Entry) -> None:
        if isinstance(entry, Reminder) and entry.kind in (BUILD.name, PLAN.name, ASK.name):
            self._mode, self._reminder_position = entry.kind, entry.position
        elif isinstance(entry, Compaction) and self._reminder_position < entry.kept_from:
            self._mode = BUILD.name  # The compaction removed the reminder.


class RequestBuilder:
    def __init__(self, session: str, project: Project, workspace: Workspace) -> None:
        self.project, self.workspace = project, workspace
        self.plan_file: Path = data_folder().resolve() / "plans" / f"{session}.md"
        self._session = session
        self._context_state, self._turn_state = ContextState(), TurnState()
        self._modes = ModeReminders()
        self._projection: Projection | None = None

    def fresh_copy(self) -> "RequestBuilder":
        """Return a builder with empty caches, for a branch other than the session's own."""
        return RequestBuilder(self._session, self.project, self.workspace)

    def context_state(self, branch: list[Entry]) -> ContextState:
        return self._context_state.update(branch)

    def turn_state(self, branch: list[Entry]) -> TurnState:
        return self._turn_state.update(branch)

    def scope(self, branch: list[Entry], step: Step | None = None) -> Scope:
        """Return what sources load from. The environment and the skill list need a `step`."""
        project, state = self.project, self.context_state(branch)
        return Scope(
            home=project.folder,
            folders=self.workspace.folders,
            touched=state.touched,
            skills=state.skills,
            model=step.provider.model.name if step else "",
            tools=tuple(tool.name for tool in step.tools) if step else (),
            settings=project.settings,
            permissions=project.permissions,
            trust=project.trust,
            files=self.workspace.files,
        )

    def sample(self, branch: list[Entry], step: Step) -> list[SourceSample]:
        with self.workspace.files.stamps.current():
            return self.project.registry.sample(self.scope(branch, step))

    def pending_updates(
        self, branch: list[Entry], step: Step, samples: list[SourceSample], hold: bool = True
    ) -> list[Entry]:
        """Return the entries that bring the model up to date. See `reconcile` for `hold`."""
        folder = sanitize_unicode(str(self.project.folder))
        inputs = EpochInputs(folder, step.prompt, tuple(tool.spec for tool in step.tools))
        change = reconcile(self.context_state(branch), inputs, samples, hold)
        reminder = self._modes.update(branch).reminder_for(step.agent, self.plan_file)
        return [entry for entry in (change, reminder) if entry]

    def build_request(
        self, branch: list[Entry], step: Step, native_updates: bool, cache: CacheLifetime
    ) -> ModelRequest:
        epoch, model = self.context_state(branch).epoch, step.provider.model.name
        assert epoch
        prompt = self.turn_state(branch).prompt
        if self._projection is None or self._projection.model != model:
            self._projection = Projection(model)
        return ModelRequest(
            system=epoch.system,
            tools=epoch.tools,
            messages=self._projection.update(branch).messages(native_updates),
            cache_key=self._session,
            cache=cache,
            effort=(prompt and prompt.effort) or self.project.settings.effort,
        )
