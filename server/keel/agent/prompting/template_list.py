"""The commands that a front end can offer, before there is any session."""

from pathlib import Path

from keel.agent.prompting.templates import Template
from keel.agent.service import Service
from keel.agent.steps.composer import Composer


def templates_near(service: Service, near: Path | None) -> list[Template]:
    project = service.project(near)
    scope = Composer("new", project, service.workspace).scope([])
    return sorted(project.templates.by_name(scope).values(), key=lambda each: each.name)
