"""The `webfetch` tool: fetches a page from a host that the user has allowed."""

import asyncio
import re
from contextlib import suppress
from functools import partial
from typing import TYPE_CHECKING, Annotated
from urllib.parse import unquote, urljoin

from msgspec import Meta, Struct

from keel.context.http import (
    MAX_REDIRECTS,
    DownloadError,
    FetchedPage,
    fetch_once,
    is_safe_redirect,
    url_origin,
)
from keel.conversation.errors import ToolError
from keel.conversation.parts import Media
from keel.permissions.approval_reasons import raise_if_denied
from keel.permissions.rules import matches_wildcard
from keel.prompt_files import PromptFile
from keel.providers.model import Model
from keel.tools.media import media_type, prepare_media
from keel.tools.tool import Action, Tool, ToolContext, ToolOutcome

if TYPE_CHECKING:
    import httpx2

_prompt = PromptFile("tools/webfetch")

MAX_PAGE_BYTES = 5 * 2**20

# A host must not contain `*`, which would widen the pattern that the user is offered.
_HOST = re.compile(rb"[\w.:-]+")
_HTML = ("text/html", "application/xhtml+xml")
_HTML_START = re.compile(rb"\s*<(!doctype html|html)", re.IGNORECASE)
_NOT_CONTENT = ("script", "style", "template", "svg")


class WebFetch(Struct):
    url: Annotated[str, Meta(max_length=8000)]


async def webfetch(call: WebFetch, context: ToolContext) -> Action:
    url = await asyncio.to_thread(_normalize_url, call.url)
    await _authorize(url, "Fetch this page?", context)
    return partial(_fetch, url, context)


async def _fetch(url: "httpx2.URL", context: ToolContext) -> ToolOutcome:
    for _ in range(MAX_REDIRECTS + 1):
        try:
            response = await fetch_once(url, MAX_PAGE_BYTES)
        except DownloadError as error:
            raise ToolError(_prompt("failed", site=url_origin(url), reason=error)) from None
        if isinstance(response, FetchedPage):
            return await asyncio.to_thread(convert_page, response, str(url), context.model)
        previous, url = url, _normalize_url(str(response))
        if not is_safe_redirect(previous, url) or _has_specific_ask_rule(str(url), context):
            await _authorize(url, f"Follow this redirect from {url_origin(previous)}?", context)
    raise ToolError(_prompt("redirects", most=MAX_REDIRECTS))


def _normalize_url(written: str) -> "httpx2.URL":
    """Return the URL as it will be sent, so that rules and the user judge exactly that."""
    import httpx2

    try:
        url = httpx2.URL(written.strip())
        is_web = url.scheme in ("http", "https") and url.host and _HOST.fullmatch(url.raw_host)
        if not is_web or url.userinfo or not 0 <= (url.port or 0) < 2**16:
            raise ValueError
        path = re.sub(r"%[0-9A-Fa-f]{2}", _decode_unreserved, url.raw_path.decode())
        return httpx2.URL(url_origin(url) + path)
    except (httpx2.InvalidURL, ValueError):
        raise ToolError(_prompt("bad-url", url=ascii(written[:200]))) from None


async def _authorize(url: "httpx2.URL", title: str, context: ToolContext) -> None:
    pattern = f"{url_origin(url)}/*"
    await context.guard.authorize_or_ask("webfetch", str(url), title, str(url), pattern)


def _has_specific_ask_rule(url: str, context: ToolContext) -> bool:
    rule = context.guard.policy.rules.deciding_rule(
        "webfetch", lambda rule: matches_wildcard(rule.pattern, url)
    )
    raise_if_denied(rule, url)
    return rule is not None and rule.action == "ask" and not rule.is_catch_all


def _decode_unreserved(escape: re.Match[str]) -> str:
    """Decode a percent escape if it stands for a character that needs no escaping.

    Servers read `%61` as `a`, so a rule has to as well.
    """
    character = unquote(escape[0])
    return character if re.fullmatch(r"[\w.~-]", character, re.ASCII) else escape[0]


def convert_page(page: FetchedPage, url: str, model: Model) -> ToolOutcome:
    """Convert a page to Markdown, text or an attachment. Call this off the event loop."""
    from bs4 import UnicodeDammit

    if mime := media_type(page.body):
        media = prepare_media(Media(url, mime, page.body), model)
        return ToolOutcome(_prompt("attached", mime=mime), (media,))
    is_html = page.mime in _HTML if page.mime else bool(_HTML_START.match(page.body))
    declared = [page.charset] if page.charset else []
    decoded = UnicodeDammit(page.body, declared, is_html=is_html, user_encodings=["utf-8"])
    text = decoded.unicode_markup
    if text is None or "\0" in text:
        raise ToolError(_prompt("binary"))
    if is_html:
        text = _to_markdown(text, url)
    return ToolOutcome(text.strip() or _prompt("empty"))


def _to_markdown(html: str, url: str) -> str:
    from bs4 import BeautifulSoup
    from markdownify import MarkdownConverter

    soup = BeautifulSoup(html, "html.parser")
    for tag in soup.find_all(_NOT_CONTENT):
        tag.extract()
    for name, attribute in (("a", "href"), ("img", "src")):
        for tag in soup.find_all(name):
            # Absolute URLs can be fetched next. Inline data would only cost tokens.
            target = str(tag.attrs.pop(attribute, ""))
            if target and not target.startswith(("#", "data:", "javascript:")):
                with suppress(ValueError):
                    tag[attribute] = urljoin(url, target)
    converter = MarkdownConverter(
        heading_style="atx", bullets="-", escape_underscores=False, escape_asterisks=False
    )
    try:
        return converter.convert_soup(soup)
    except RecursionError:  # Tags that are never closed nest without end.
        return soup.get_text("\n", strip=True)


WEBFETCH = Tool("webfetch", WebFetch, webfetch, kind="fetch", read_only=True)
