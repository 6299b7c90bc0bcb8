"""What a prompt names."""

from dataclasses import dataclass

from keel.agent.project import Project
from keel.context.source import Scope
from keel.conversation.parts import Attachment, Media
from keel.permissions.guard import Guard


@dataclass(frozen=True, slots=True)
class Mentioned:
    attachments: tuple[Attachment | Media, ...] = ()
    skills: tuple[str, ...] = ()
    notices: tuple[str, ...] = ()
    """For the user: what was named but could not be attached, and why."""


async def mentioned_in(text: str, project: Project, scope: Scope, guard: Guard) -> Mentioned:
    return Mentioned()
