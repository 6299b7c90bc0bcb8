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

    @property
    def path(self) -> str:
        return f"{self.session or NO_SESSION}/context.md"


@dataclass(frozen=True, slots=True)
class OutputPage:
    session: str
    name: str

    @property
    def path(self) -> str:
        return f"{self.session}/outputs/{self.name}"


Page = TranscriptPage | ContextPage | OutputPage

# Both names become parts of a file's path, so neither may hold a separator or be a dot.
_PATH = re.compile(r"(\w+)/(?:(transcript|context)\.md|outputs/(\w+\.txt))", re.ASCII)


def page_uri(page: Page) -> str:
    return f"{SCHEME}:///{page.path}"


def page_of(uri: str) -> Page | None:
    """VS Code sends back one slash where it was given three."""
    scheme, host, path = split(uri)
    return page_at(path.removeprefix("/")) if scheme == SCHEME and not host else None


def page_at(path: str) -> Page | None:
    if not (found := _PATH.fullmatch(path)):
        return None
    session, kind, output = found.groups()
    if output:
        return OutputPage(session, output)
    if kind == "context":
        return ContextPage(None if session == NO_SESSION else session)
    return TranscriptPage(session)
