"""Composes what the model is to be sent next. Running a step and inspecting one both use it."""

from pathlib import Path

from keel.agent.project import Project
from keel.agent.steps.progress import Progress
from keel.agent.steps.reminders import Modes
from keel.agent.steps.step import Step
from keel.context.epoch import Frame, reconcile
from keel.context.registry import Sample
from keel.context.source import Scope
from keel.context.told import Told
from keel.conversation.entries import Entry
from keel.conversation.request import CacheLifetime, Request
from keel.conversation.text import well_formed
from keel.history.projection import Projection
from keel.locations import data_folder
from keel.workspace.workspace import Workspace


class Composer:
    def __init__(self, session: str, project: Project, workspace: Workspace) -> None:
        self.project, self.workspace = project, workspace
        self.plan_file: Path = data_folder().resolve() / "plans" / f"{session}.md"
        self._session = session
        self._told, self._modes, self._progress = Told(), Modes(), Progress()
        self._projection: Projection | None = None

    def another(self) -> "Composer":
        """For a branch other than the session's own."""
        return Composer(self._session, self.project, self.workspace)

    def told(self, branch: list[Entry]) -> Told:
        return self._told.follow(branch)

    def progress(self, branch: list[Entry]) -> Progress:
        return self._progress.follow(branch)

    def scope(self, branch: list[Entry], step: Step | None = None) -> Scope:
        """Without a step, it is good for all but rendering the environment and the skill list."""
        project, told = self.project, self.told(branch)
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

    def sample(self, branch: list[Entry], step: Step) -> list[Sample]:
        return self.project.registry.sample(self.scope(branch, step))

    def news(
        self, branch: list[Entry], step: Step, samples: list[Sample], hold: bool = True
    ) -> list[Entry]:
        """The entries that bring the model up to date. See `reconcile` for `hold`."""
        folder = well_formed(str(self.project.folder))
        frame = Frame(folder, step.prompt, tuple(tool.spec for tool in step.tools))
        change = reconcile(self.told(branch), frame, samples, hold)
        reminder = self._modes.follow(branch).reminder_for(step.agent, self.plan_file)
        return [entry for entry in (change, reminder) if entry]

    def request(
        self, branch: list[Entry], step: Step, native_updates: bool, cache: CacheLifetime
    ) -> Request:
        epoch, model = self.told(branch).epoch, step.provider.model.name
        assert epoch
        prompt = self.progress(branch).prompt
        if self._projection is None or self._projection.model != model:
            self._projection = Projection(model)
        return Request(
            system=epoch.system,
            tools=epoch.tools,
            messages=self._projection.follow(branch).messages(native_updates),
            cache_key=self._session,
            cache=cache,
            effort=(prompt and prompt.effort) or self.project.settings.effort,
        )
