"""Composes what the model is to be sent next. Running a step and inspecting one both use it."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

from keel.agent.agents import Agent
from keel.agent.project import Project
from keel.agent.reminders import Modes
from keel.context.epoch import Frame, reconcile
from keel.context.registry import Sample
from keel.context.source import Scope
from keel.context.told import Told
from keel.conversation.entries import Entry
from keel.conversation.request import Request
from keel.conversation.text import well_formed
from keel.history.projection import Projection
from keel.locations import data_folder
from keel.providers.provider import Provider
from keel.tools.bash import BASH
from keel.tools.edit import EDIT
from keel.tools.glob import GLOB
from keel.tools.grep import GREP
from keel.tools.read import READ
from keel.tools.tool import Tool
from keel.tools.write import WRITE
from keel.wording import Wording
from keel.workspace.workspace import Workspace

_say = Wording("system")

TOOLS: tuple[Tool[Any], ...] = (READ, GREP, GLOB, EDIT, WRITE, BASH)


@dataclass(frozen=True, slots=True)
class Step:
    """Who takes one step, and with what."""

    agent: Agent
    provider: Provider

    @property
    def tools(self) -> tuple[Tool[Any], ...]:
        return TOOLS


class Composer:
    def __init__(self, session: str, project: Project, workspace: Workspace) -> None:
        self.project, self.workspace = project, workspace
        self.plan_file: Path = data_folder().resolve() / "plans" / f"{session}.md"
        self._session = session
        self._told, self._modes = Told(), Modes()
        self._projection: Projection | None = None

    def told(self, branch: list[Entry]) -> Told:
        return self._told.follow(branch)

    def scope(self, branch: list[Entry], model: str) -> Scope:
        project, workspace = self.project, self.workspace
        touched = self.told(branch).touched
        return Scope(
            project.folder, workspace.folders, touched, model, project.settings, workspace.files
        )

    def sample(self, branch: list[Entry], step: Step) -> list[Sample]:
        return self.project.registry.sample(self.scope(branch, step.provider.model.name))

    def news(self, branch: list[Entry], step: Step, samples: list[Sample]) -> list[Entry]:
        """The entries that bring the model up to date."""
        folder = well_formed(str(self.project.folder))
        frame = Frame(folder, _say("base"), tuple(tool.spec for tool in step.tools))
        change = reconcile(self.told(branch), frame, samples)
        reminder = self._modes.follow(branch).reminder_for(step.agent, self.plan_file)
        return [entry for entry in (change, reminder) if entry]

    def request(self, branch: list[Entry], step: Step, native_updates: bool) -> Request:
        epoch, model = self.told(branch).epoch, step.provider.model.name
        assert epoch
        if self._projection is None or self._projection.model != model:
            self._projection = Projection(model)
        return Request(
            system=epoch.system,
            tools=epoch.tools,
            messages=self._projection.follow(branch).messages(native_updates),
            cache_key=self._session,
            effort=self.project.settings.effort,
        )
