"""The context sources for the URLs in the `instructions` setting."""

from collections.abc import Iterable

from keel.config.findings import Finding
from keel.context.downloads import Download, DownloadCache
from keel.context.http import DownloadError, HttpGet
from keel.context.rules.file import InstructionSource, RuleText
from keel.context.source import Finder, Scope, UnavailableError
from keel.context.watched_files import MAX_FILE_BYTES, WatchedFile

_CACHED_FILE = "instructions.md"


class RemoteRuleFinder(Finder):
    def __init__(self) -> None:
        self._downloads = DownloadCache("instructions", _fetch)
        self._sources: dict[Download, RemoteRuleFile] = {}

    def sources(self, scope: Scope) -> Iterable["RemoteRuleFile"]:
        for download in self._downloads.for_urls(_urls(scope)):
            if download not in self._sources:
                self._sources[download] = RemoteRuleFile(download)
            yield self._sources[download]

    def findings(self, scope: Scope) -> Iterable[Finding]:
        for download in self._downloads.for_urls(_urls(scope)):
            yield from download.findings()

    async def prepare(self, scope: Scope) -> None:
        await self._downloads.refresh(_urls(scope))

    async def close(self) -> None:
        await self._downloads.close()


class RemoteRuleFile(InstructionSource):
    """Instructions from the web, which get no system role or imports, and never block a prompt."""

    def __init__(self, download: Download) -> None:
        self.key, self.label = f"keel/remote-rules/{download.label}", download.label
        self._download = download
        self._file = WatchedFile(download.folder / _CACHED_FILE, str.strip)

    def load(self, scope: Scope) -> RuleText | None:
        if not self._file.exists(scope.files.stamps.get):
            self._download.require_copy()
            raise UnavailableError("its copy was deleted, and returns with the next download")
        return RuleText(text) if (text := self._file.read(scope.files)) else None


def _urls(scope: Scope) -> tuple[str, ...]:
    return tuple(entry for entry in scope.settings.instructions if "://" in entry)


async def _fetch(url: str, get: HttpGet) -> dict[str, bytes]:
    body = await get(url, MAX_FILE_BYTES)
    if body.lstrip().lower().startswith((b"<!doctype html", b"<html")):  # Often a login page.
        raise DownloadError("it is a web page; give the address of the raw text")
    return {_CACHED_FILE: body}
