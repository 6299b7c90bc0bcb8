"""The documents that Keel makes up, and their `keel:` URIs."""

import re
from dataclasses import dataclass

from keel.lsp.uris import split

SCHEME = "keel"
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


Page = TranscriptPage | ContextPage | OutputPage

# Both names become parts of a file's path, so neither may hold a separator or be a dot.
_PATH = re.compile(
    r"(\w+)/(?:(transcript)\.md|outputs/(\w+\.txt)"
    r"|context(?:-(\d{1,9}))?\.md|(request)(?:-(\d{1,9}))?\.json)",
    re.ASCII,
)


def page_uri(page: Page) -> str:
    return f"{SCHEME}:///{page.path}"


def page_of(uri: str) -> Page | None:
    """VS Code sends back one slash where it was given three."""
    scheme, host, path = split(uri)
    return page_at(path.removeprefix("/")) if scheme == SCHEME and not host else None


def page_at(path: str) -> Page | None:
    if not (found := _PATH.fullmatch(path)):
        return None
    session, transcript, output, context_step, request, request_step = found.groups()
    if output:
        return OutputPage(session, output)
    if transcript:
        return TranscriptPage(session)
    step = int(digits) if (digits := context_step or request_step) else None
    return ContextPage(None if session == NO_SESSION else session, step, as_json=bool(request))
