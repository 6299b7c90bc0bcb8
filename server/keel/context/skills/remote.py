"""The skills that an address offers in its `index.json`."""

import re
from collections.abc import Iterator
from urllib.parse import quote, urlsplit

import msgspec
from msgspec import Struct

from keel.config.findings import Finding
from keel.context.downloads import Download
from keel.context.http import DownloadError, HttpGet
from keel.context.watched_files import MAX_FILE_BYTES

SKILLS_FOLDER = "skills"
"""The folder of a download that holds them."""

_INDEX = "index.json"
_MOST_FILES = 1000
_MOST_BYTES = 32 * 2**20
# Plain on every system: no separator, no drive, and no dot or space at the end, as `..` has.
_PLAIN_NAME = re.compile(r"[^/\\:\x00-\x1f]*[^/\\:\x00-\x1f. ]")


class _Offer(Struct):
    name: str
    files: list[str] = []

    def fault(self) -> str | None:
        for written in (self.name, *(part for file in self.files for part in file.split("/"))):
            if not _PLAIN_NAME.fullmatch(written):
                return f"{written!r} is not a plain file name"
        return None if "SKILL.md" in self.files else "it lists no SKILL.md"


class _Index(Struct):
    skills: list[_Offer]


async def fetch_skills(url: str, get: HttpGet) -> dict[str, bytes]:
    files = {_INDEX: await get(_address(url, _INDEX), MAX_FILE_BYTES)}
    sound = (offer for offer in _offers(files[_INDEX]) if not offer.fault())
    names = [f"{offer.name}/{file}" for offer in sound for file in offer.files]
    if len(names) > _MOST_FILES:
        raise DownloadError(f"{_INDEX} lists over {_MOST_FILES:,} files")
    for name in names:
        left = _MOST_BYTES - sum(map(len, files.values()))
        files[f"{SKILLS_FOLDER}/{name}"] = await get(_address(url, name), left)
    return files


def skipped_skill_findings(download: Download) -> Iterator[Finding]:
    try:
        offers = _offers((download.folder / _INDEX).read_bytes())
    except (OSError, DownloadError):
        return  # There is no copy, and the download says why.
    for offer in offers:
        if fault := offer.fault():
            yield Finding(download.label, f"The skill {offer.name!r} is not used: {fault}.")


def _offers(index: bytes) -> list[_Offer]:
    try:
        return msgspec.json.decode(index.decode("utf-8-sig"), type=_Index).skills
    except (msgspec.DecodeError, UnicodeError) as error:
        raise DownloadError(f"{_INDEX} is not a list of skills: {error}") from None


def _address(url: str, name: str) -> str:
    try:
        parts = urlsplit(url)
    except ValueError:
        raise DownloadError("the address is malformed") from None
    folder = parts.path.removesuffix(f"/{_INDEX}").rstrip("/")
    return parts._replace(path=f"{folder}/{quote(name)}").geturl()
