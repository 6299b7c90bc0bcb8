"""Composes what the model is to be sent next. Running a step and inspecting one both use it."""

from pathlib import Path

from keel.agent.project import Project
from keel.agent.steps.mode_reminders import ModeReminders
from keel.agent.steps.step import Step
from keel.agent.steps.turn_state import TurnState
from keel.context.epoch import EpochInputs, reconcile
from keel.context.registry import SourceSample
from keel.context.source import Scope
from keel.context.state import ContextState
from keel.conversation.entries import Entry
from keel.conversation.model_request import CacheLifetime, ModelRequest
from keel.conversation.text import sanitize_unicode
from keel.history.projection import Projection
from keel.locations import data_folder
from keel.workspace.workspace import Workspace


class RequestBuilder:
    def __init__(self, session: str, project: Project, workspace: Workspace) -> None:
        self.project, self.workspace = project, workspace
        self.plan_file: Path = data_folder().resolve() / "plans" / f"{session}.md"
        self._session = session
        self._told, self._modes, self._progress = ContextState(), ModeReminders(), TurnState()
        self._projection: Projection | None = None

    def fresh_copy(self) -> "RequestBuilder":
        """For a branch other than the session's own."""
        return RequestBuilder(self._session, self.project, self.workspace)

    def context_state(self, branch: list[Entry]) -> ContextState:
        return self._told.update(branch)

    def turn_state(self, branch: list[Entry]) -> TurnState:
        return self._progress.update(branch)

    def scope(self, branch: list[Entry], step: Step | None = None) -> Scope:
        """Without a step, it is good for all but rendering the environment and the skill list."""
        project, told = self.project, self.context_state(branch)
        return Scope(
            home=project.folder,
            folders=self.workspace.folders,
            touched=told.touched,
            skills=told.skills,
            model=step.provider.model.name if step else "",
            tools=tuple(tool.name for tool in step.tools) if step else (),
            settings=project.settings,
            permissions=project.permissions,
            trust=project.trust,
            files=self.workspace.files,
        )

    def sample(self, branch: list[Entry], step: Step) -> list[SourceSample]:
        return self.project.registry.sample(self.scope(branch, step))

    def pending_updates(
        self, branch: list[Entry], step: Step, samples: list[SourceSample], hold: bool = True
    ) -> list[Entry]:
        """The entries that bring the model up to date. See `reconcile` for `hold`."""
        folder = sanitize_unicode(str(self.project.folder))
        frame = EpochInputs(folder, step.prompt, tuple(tool.spec for tool in step.tools))
        change = reconcile(self.context_state(branch), frame, samples, hold)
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
