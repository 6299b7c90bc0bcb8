"""Pages are the documents that Keel generates, such as a transcript. Each has a `keel:` URI."""

import hashlib
import os
import re
from dataclasses import dataclass
from pathlib import Path

from keel.store.outputs import OutputFiles

PAGE_SCHEME = "keel"
# A larger message would hold up the editor, which reads a file far more cheaply.
MAX_VIRTUAL_OUTPUT_BYTES = 5 * 2**20
_NO_SESSION = "new"


@dataclass(frozen=True, slots=True)
class TranscriptPage:
    session: str

    @property
    def path(self) -> str:
        return f"{self.session}/transcript.md"


@dataclass(frozen=True, slots=True)
class ContextPage:
    session: str | None
    step: int | None = None
    """None stands for the next request."""
    as_json: bool = False
    """Show the request's body instead of the report on it."""

    @property
    def path(self) -> str:
        step = "" if self.step is None else f"-{self.step}"
        name = f"request{step}.json" if self.as_json else f"context{step}.md"
        return f"{self.session or _NO_SESSION}/{name}"


@dataclass(frozen=True, slots=True)
class OutputPage:
    """The whole of a tool output that was cut short for the model."""

    session: str
    name: str

    @property
    def path(self) -> str:
        return f"{self.session}/outputs/{self.name}"

    @property
    def file(self) -> Path:
        return OutputFiles(self.session).folder / self.name

    @property
    def is_too_large(self) -> bool:
        return self.file.is_file() and self.file.stat().st_size > MAX_VIRTUAL_OUTPUT_BYTES


@dataclass(frozen=True, slots=True)
class ChangesPage:
    session: str

    @property
    def path(self) -> str:
        return f"{self.session}/changes.md"


@dataclass(frozen=True, slots=True)
class BeforePage:
    """A file as it would be with its pending hunks reverted."""

    session: str
    name: str

    @classmethod
    def of(cls, session: str, file: Path) -> "BeforePage":
        # The name ends as the file's does, so that editors choose the same highlighting.
        ending = re.sub(r"[^\w.-]", "_", file.name[-100:], flags=re.ASCII)
        return cls(session, f"{hashlib.sha256(os.fsencode(file)).hexdigest()[:8]}-{ending}")

    @property
    def path(self) -> str:
        return f"{self.session}/before/{self.name}"


@dataclass(frozen=True, slots=True)
class QuestionPage:
    number: int

    @property
    def path(self) -> str:
        return f"question-{self.number}.md"


Page = TranscriptPage | ContextPage | OutputPage | ChangesPage | BeforePage | QuestionPage

# The names become parts of a file's path, so none may hold a separator or be a dot.
_PATH = re.compile(
    r"(\w+)/(?:(transcript|changes)\.md|outputs/(\w+\.txt)|before/(\w[\w.-]*)"
    r"|context(?:-(\d{1,9}))?\.md|(request)(?:-(\d{1,9}))?\.json)",
    re.ASCII,
)


def page_uri(page: Page) -> str:
    return f"{PAGE_SCHEME}:///{page.path}"


def output_uri(page: OutputPage, virtual: bool) -> str:
    """Link to the real file unless the front end shows `keel:` URIs and the output is small."""
    return page_uri(page) if virtual and not page.is_too_large else page.file.as_uri()


def parse_page_path(path: str) -> Page | None:
    if match := re.fullmatch(r"question-([0-9]{1,9})\.md", path):
        return QuestionPage(int(match[1]))
    if not (match := _PATH.fullmatch(path)):
        return None
    session, named, output, before, context_step, request, request_step = match.groups()
    if output:
        return OutputPage(session, output)
    if before:
        return BeforePage(session, before)
    if named:
        return TranscriptPage(session) if named == "transcript" else ChangesPage(session)
    step = int(digits) if (digits := context_step or request_step) else None
    return ContextPage(None if session == _NO_SESSION else session, step, as_json=bool(request))
