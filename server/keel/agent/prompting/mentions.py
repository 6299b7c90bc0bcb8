"""Attaches what a prompt names: files, folders, references and skills."""

import asyncio
import heapq
import os
import re
from dataclasses import dataclass, field
from pathlib import Path

from keel.agent.project import Project
from keel.agent.prompting.mention_syntax import Mention, parse_mentions
from keel.context.source import Scope
from keel.conversation.errors import RefusedError, ToolError
from keel.conversation.parts import Attachment, Media
from keel.conversation.text import BYTES_PER_TOKEN
from keel.permissions.guard import PermissionGuard
from keel.prompt_files import PromptFile
from keel.providers.model import Model
from keel.tools.lines import quote_if_multiline
from keel.tools.read import Read, read_page
from keel.tools.searching.ripgrep import list_files
from keel.tools.tool import OutputLimits
from keel.workspace.folders import absolute_path, display_path

_prompt = PromptFile("mentions")

MAX_MENTIONS = 40
MAX_LISTED_FILES = 100
MAX_TEXT_BYTES = 200_000
MAX_MEDIA_BYTES = 15 * 2**20
"""This limit and `MAX_TEXT_BYTES` apply to all the mentions of one prompt together."""
_SHARE_OF_WINDOW = 1 / 3
_MIN_ATTACHMENT_BYTES = 200
_COMMAND = re.compile(r"\s*/(\S+)")


@dataclass(frozen=True, slots=True)
class ResolvedMentions:
    attachments: tuple[Attachment | Media, ...] = ()
    skills: tuple[str, ...] = ()
    notices: tuple[str, ...] = ()
    """Messages that tell the user which mentions could not be attached, and why."""


async def resolve_mentions(
    text: str, project: Project, scope: Scope, guard: PermissionGuard, model: Model
) -> ResolvedMentions:
    """Resolve each name as a reference, else a file, else a skill. `./name` is always a file."""
    mentions, command = parse_mentions(text), _COMMAND.match(text)
    if not (mentions or command):
        return ResolvedMentions()
    skill_names, references = project.skills.for_user(scope), project.references.folders(scope)
    skills = [name] if command and (name := command[1].rstrip(".,:;!?")) in skill_names else []
    attacher = _Attacher(scope, guard, model)
    for mention in mentions:
        alias, _, rest = mention.name.partition("/")
        if alias in references:
            await attacher.attach(mention, references[alias] / rest, in_reference=True)
        elif path := _existing_path(mention.name, scope):
            await attacher.attach(mention, path, in_reference=False)
        elif mention.name in skill_names:
            skills.append(mention.name)
        elif alias in scope.settings.references:
            attacher.skip(mention, "That reference is invalid or not cloned yet.")
        elif mention.looks_like_path:
            attacher.skip(mention, f"There is no such file in {scope.home}.")
    return ResolvedMentions(
        tuple(attacher.attachments), tuple(dict.fromkeys(skills)), tuple(attacher.notices)
    )


def attachment_byte_limit(model: Model) -> int:
    return min(MAX_TEXT_BYTES, int(model.window * _SHARE_OF_WINDOW * BYTES_PER_TOKEN))


async def attach_lines(
    path: Path, spans: list[tuple[int, int]], scope: Scope, guard: PermissionGuard, model: Model
) -> list[Attachment | Media]:
    """Attach line ranges as if they were mentioned. The model can read whatever does not fit."""
    attacher = _Attacher(scope, guard, model)
    for span in spans:
        await attacher.attach(Mention(path.name, span), path, in_reference=False)
        if not attacher.attachments:
            break  # Do not ask again after a refusal.
    return attacher.attachments


def _existing_path(name: str, scope: Scope) -> Path | None:
    """Return the path if the file exists on disk, or only as a buffer in the editor."""
    if "\0" in name:
        return None
    path = absolute_path(name, scope.home)
    is_open = scope.files.editor.buffers.get(Path(os.path.realpath(path)))
    return path if is_open or os.path.exists(path) else None  # noqa: PTH110 - never raises


@dataclass
class _Attacher:
    scope: Scope
    guard: PermissionGuard
    model: Model
    attachments: list[Attachment | Media] = field(default_factory=list)
    notices: list[str] = field(default_factory=list)
    _attempted: set[tuple[str, tuple[int, int] | None]] = field(default_factory=set)

    async def attach(self, mention: Mention, path: Path, in_reference: bool) -> None:
        if not _existing_path(str(path), self.scope):
            return self.skip(mention, f"There is no {path}.")
        if (key := (os.path.realpath(path), mention.lines)) in self._attempted:
            return None
        self._attempted.add(key)
        try:
            if len(self._attempted) > MAX_MENTIONS or self._bytes_left() < _MIN_ATTACHMENT_BYTES:
                return self.skip(mention, "The prompt is full; the agent can read it itself.")
            await self.guard.authorize_read(path)
            if in_reference and path.is_dir():
                return await self._attach_file_list(mention, path)
            return await self._attach_page(mention, path)
        except RefusedError:
            return self.skip(mention, "Reading it was not allowed.")
        except (ToolError, OSError) as error:
            return self.skip(mention, str(error))

    def skip(self, mention: Mention, reason: str) -> None:
        self.notices.append(f"@{mention.name} is not attached. {reason}")

    async def _attach_page(self, mention: Mention, path: Path) -> None:
        name, configured = display_path(path, self.scope.home), self.scope.settings.tool_output
        first, last = mention.lines or (1, 0)
        call = Read(name, first, last - first + 1)
        limits = OutputLimits(configured.max_lines, min(configured.max_bytes, self._bytes_left()))
        digest = self.scope.files.digest(path)
        page = await read_page(path, name, call, self.scope.files, limits, self.model)
        media = [item for item in (*self.attachments, *page.media) if isinstance(item, Media)]
        if sum(len(item.data) for item in media) > MAX_MEDIA_BYTES:
            reason = f"A prompt takes {MAX_MEDIA_BYTES // 2**20} MB of images and PDFs."
            return self.skip(mention, reason)
        if (rest := page.next_offset) and rest != last + 1:
            unit = "line" if page.is_file else "entry"
            self.notices.append(
                f"@{mention.name} is attached only up to {unit} {rest - 1}. "
                "The agent is told how to read the rest."
            )
        label = f"{name}:{first}-{last}" if mention.lines else name
        text = page.text if page.media else _prompt("read", path=name, text=page.text)
        touched = str(path.resolve()) if page.is_file else None
        lines = page.lines(call.first) if digest else None
        self.attachments += [Attachment(label, text, touched, digest, lines), *page.media]
        return None

    async def _attach_file_list(self, mention: Mention, folder: Path) -> None:
        """List a folder's files, the shallowest first, since they best show its structure."""
        listed, outcome = await list_files(folder)
        names = await asyncio.to_thread(
            list, (n for n in listed if not self.guard.is_hidden(folder / n))
        )
        rows, remaining = [], self._bytes_left()
        for name in heapq.nsmallest(MAX_LISTED_FILES, names, lambda name: (name.count("/"), name)):
            if (remaining := remaining - len(os.fsencode(name)) - 1) >= 0:
                rows.append(quote_if_multiline(name))
        if len(names) > len(rows):
            rows.append(_prompt("more-files", count=len(names) - len(rows)))
        if outcome != "complete":
            rows.append(_prompt("incomplete"))
        text = _prompt("files", path=folder, files="\n".join(rows) or _prompt("no-files"))
        self.attachments.append(Attachment(f"@{mention.name}", text))

    def _bytes_left(self) -> int:
        texts = (item.text for item in self.attachments if isinstance(item, Attachment))
        return attachment_byte_limit(self.model) - sum(len(text.encode()) for text in texts)
