"""The documents that Keel makes up, and their `keel:` URIs."""

import hashlib
import os
import re
from dataclasses import dataclass
from pathlib import Path

from keel.lsp.capabilities import SCHEME
from keel.lsp.uris import split

NO_SESSION = "new"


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
    """None for the next request."""
    as_json: bool = False
    """The request's body, rather than the report on it."""

    @property
    def path(self) -> str:
        step = "" if self.step is None else f"-{self.step}"
        name = f"request{step}.json" if self.as_json else f"context{step}.md"
        return f"{self.session or NO_SESSION}/{name}"


@dataclass(frozen=True, slots=True)
class OutputPage:
    session: str
    name: str

    @property
    def path(self) -> str:
        return f"{self.session}/outputs/{self.name}"


@dataclass(frozen=True, slots=True)
class ChangesPage:
    session: str

    @property
    def path(self) -> str:
        return f"{self.session}/changes.md"


@dataclass(frozen=True, slots=True)
class BeforePage:
    session: str
    name: str
    """From `before_name`."""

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


def before_name(file: Path) -> str:
    """It ends as the file's own does, so that editors choose the same highlighting."""
    ending = re.sub(r"[^\w.-]", "_", file.name[-100:], flags=re.ASCII)
    return f"{hashlib.sha256(os.fsencode(file)).hexdigest()[:8]}-{ending}"


def page_uri(page: Page) -> str:
    return f"{SCHEME}:///{page.path}"


def page_of(uri: str) -> Page | None:
    """VS Code sends back one slash where it was given three."""
    scheme, host, path = split(uri)
    return page_at(path.removeprefix("/")) if scheme == SCHEME and not host else None


def page_at(path: str) -> Page | None:
    if found := re.fullmatch(r"question-([0-9]{1,9})\.md", path):
        return QuestionPage(int(found[1]))
    if not (found := _PATH.fullmatch(path)):
        return None
    session, named, output, before, context_step, request, request_step = found.groups()
    if output:
        return OutputPage(session, output)
    if before:
        return BeforePage(session, before)
    if named:
        return TranscriptPage(session) if named == "transcript" else ChangesPage(session)
    step = int(digits) if (digits := context_step or request_step) else None
    return ContextPage(None if session == NO_SESSION else session, step, as_json=bool(request))
