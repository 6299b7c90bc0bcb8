"""What a tool is: a struct of arguments, a file in prompts/tools/, and one function."""

import asyncio
from collections.abc import Awaitable, Callable, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any, Generic, Protocol, TypeVar

import msgspec

from keel.changes.history import ChangeHistory
from keel.config.settings import Settings
from keel.context.seen_files import SeenFiles
from keel.context.sources.memory import MemoryFinder
from keel.conversation.entries import Confinement, Todo, ToolStatus
from keel.conversation.events import ToolKind
from keel.conversation.model_request import ToolSpec
from keel.conversation.parts import LineRange, Media
from keel.permissions.guard import PermissionGuard
from keel.prompt_files import PromptFile
from keel.providers.model import Model
from keel.store.change_types import Author
from keel.store.outputs import OutputFiles
from keel.tools.jobs import Jobs
from keel.tools.mcp.servers import McpServers
from keel.tools.sandboxing.scratch import TMP
from keel.tools.sandboxing.survey import PathSurvey
from keel.workspace.files import WorkspaceFiles
from keel.workspace.folders import absolute_path, display_path
from keel.workspace.workspace import Workspace

ArgumentsT = TypeVar("ArgumentsT", bound=msgspec.Struct)
RawArguments = Mapping[str, Any]
"""A call's arguments as the model sent them, before any validation."""


@dataclass(frozen=True, slots=True)
class OutputLimits:
    """The most that one result may put into the history."""

    lines: int
    bytes: int


class ContextView(Protocol):
    """What a tool may ask about the model's context."""

    @property
    def seen(self) -> SeenFiles: ...

    def has_unseen_rules(self, path: Path) -> bool: ...

    def is_loaded_as_instructions(self, path: Path) -> bool:
        """True if the file's current text is in context as instructions, or is about to be."""

    def stored_entry(self, position: int) -> tuple[str, tuple[Media, ...]] | None:
        """Return the text and media of a log entry, even one that is no longer in context."""

    def skills(self) -> list[str]:
        """Return the names of the skills that the model may load."""


@dataclass(frozen=True, slots=True)
class ToolContext:
    home: Path
    """The session's folder, from which relative paths start."""
    workspace: Workspace
    guard: PermissionGuard
    outputs: OutputFiles
    limits: OutputLimits
    settings: Settings
    model: Model
    view: ContextView
    changes: ChangeHistory
    turn: int
    """The position of the prompt that began the running turn."""
    session: str
    notify: Callable[[str], None]
    """Tells the user something, once in each session."""
    stream_output: Callable[[str], None]
    """Shows output to the user while the call is still running."""
    delegate: Callable[[str, str, str, str | None], Awaitable[str]]
    """Runs a sub-agent, given its name, a description, a prompt and an optional task id to resume.
    """
    jobs: Jobs
    mcp: McpServers
    memory: MemoryFinder
    survey: PathSurvey

    @property
    def files(self) -> WorkspaceFiles:
        return self.workspace.files

    @property
    def author(self) -> Author:
        return Author(self.session, self.turn, self.guard.call_id or "")

    def absolute_path(self, written: str) -> Path:
        return absolute_path(written, self.home)

    def display_path(self, path: Path) -> str:
        if (scratch := self.guard.policy.scratch) and str(path).startswith(f"{scratch}/"):
            path = TMP / path.relative_to(scratch)
        return display_path(path, self.home)


@dataclass(frozen=True, slots=True)
class ToolOutcome:
    """See `ToolResult` for the fields. A tool that fails raises `ToolError` instead."""

    text: str
    media: tuple[Media, ...] = ()
    output: str | None = None
    touched: tuple[Path, ...] = ()
    seen: Mapping[Path, str | None] = field(default_factory=dict)
    """The texts themselves, of which the result stores digests."""
    skills: tuple[str, ...] = ()
    covers: str | None = None
    todos: tuple[Todo, ...] | None = None
    """The new list, which is logged with the result."""
    diff: str = ""
    broke: bool = False
    shown: Mapping[Path, LineRange] = field(default_factory=dict)
    exit_code: int | None = None
    sandbox: Confinement | None = None
    changed: tuple[Path, ...] = ()
    status: ToolStatus = "done"


class CallInterrupted(asyncio.CancelledError):
    """Takes the place of a cancellation when the tool has partial output that is worth keeping."""

    def __init__(self, output: ToolOutcome) -> None:
        super().__init__()
        self.output = output


Action = Callable[[], Awaitable[ToolOutcome]]
"""Carries out a call that has been authorized."""


def ready(output: ToolOutcome) -> Action:
    """Return the action of a call that has nothing left to do but report."""

    async def run() -> ToolOutcome:
        return output

    return run


def argument(name: str) -> Callable[[RawArguments], str]:
    """Use one argument as the title of a tool's calls."""
    return lambda arguments: str(arguments.get(name) or "")


def path_arguments(*names: str) -> Callable[[RawArguments], list[str]]:
    """Use these arguments, where they are given, as the paths of a tool's calls."""
    return lambda arguments: [str(arguments[name]) for name in names if arguments.get(name)]


@dataclass(frozen=True)
class Tool(Generic[ArgumentsT]):
    name: str
    arguments: type[ArgumentsT]
    authorize: Callable[[ArgumentsT, ToolContext], Awaitable[Action]]
    """Checks a call and gets its approvals. Only the action that it returns carries it out."""
    kind: ToolKind = "other"
    title: Callable[[RawArguments], str] = field(default=lambda arguments: "")
    """Returns what follows the tool's name in a call's title."""
    paths: Callable[[RawArguments], list[str]] = field(default=lambda arguments: [])
    """Returns the files and folders that a call names."""
    read_only: bool = False
    """If True, the call may run in parallel with adjacent read-only calls."""

    @cached_property
    def spec(self) -> ToolSpec:
        """Build the definition from the prompt sections `description` and `parameter.NAME`."""
        sections = PromptFile(f"tools/{self.name}").sections
        [schema], definitions = msgspec.json.schema_components([self.arguments])
        parameters = _minimal_schema(schema, definitions)
        for name, parameter in parameters["properties"].items():
            if description := sections.get(f"parameter.{name}"):
                parameter["description"] = description.substitute()
        return ToolSpec(self.name, sections["description"].substitute(), parameters)


def _minimal_schema(schema: dict[str, Any], definitions: dict[str, Any]) -> dict[str, Any]:
    """Drop defaults and bounds, which cost tokens in every request. Errors report the bounds."""
    schema = definitions[schema["$ref"].rpartition("/")[2]] if "$ref" in schema else schema
    if "anyOf" in schema:
        # Gemini wants one type for each property, so a union is shown as its first member.
        first = next(member for member in schema["anyOf"] if member.get("type") != "null")
        return _minimal_schema(first, definitions)
    minimal = {key: schema[key] for key in ("type", "enum") if key in schema}
    if "enum" in minimal:
        minimal = {"type": "string"} | minimal
    if "items" in schema:
        minimal["items"] = _minimal_schema(schema["items"], definitions)
    if "properties" in schema:
        minimal["properties"] = {
            name: _minimal_schema(value, definitions)
            for name, value in schema["properties"].items()
        }
        minimal["required"] = schema["required"]
    return minimal
