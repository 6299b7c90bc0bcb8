"""`webfetch`: a page from a host that the user has allowed."""

import asyncio
import re
from functools import partial
from typing import TYPE_CHECKING, Annotated
from urllib.parse import unquote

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
from keel.permissions.approval_reasons import raise_if_denied
from keel.permissions.rules import matches_wildcard
from keel.prompt_files import PromptFile
from keel.tools.tool import Action, Tool, ToolContext, ToolOutcome
from keel.tools.web_pages import convert_page

if TYPE_CHECKING:
    import httpx2

_prompt = PromptFile("tools/webfetch")

MAX_PAGE_BYTES = 5 * 2**20

# Above all no `*`, which would widen the pattern that the user is offered.
_HOST = re.compile(rb"[\w.:-]+")


class WebFetch(Struct):
    url: Annotated[str, Meta(max_length=8000)]


async def webfetch(call: WebFetch, context: ToolContext) -> Action:
    url = await asyncio.to_thread(_checked, call.url)
    await _permit(url, "Fetch this page?", context)
    return partial(_fetch, url, context)


async def _fetch(url: "httpx2.URL", context: ToolContext) -> ToolOutcome:
    for _ in range(MAX_REDIRECTS + 1):
        try:
            found = await fetch_once(url, MAX_PAGE_BYTES)
        except DownloadError as error:
            raise ToolError(_prompt("failed", site=url_origin(url), reason=error)) from None
        if isinstance(found, FetchedPage):
            return await asyncio.to_thread(convert_page, found, str(url), context.model)
        old, url = url, _checked(str(found))
        if not is_safe_redirect(old, url) or _is_singled_out(str(url), context):
            await _permit(url, f"Follow this redirect from {url_origin(old)}?", context)
    raise ToolError(_prompt("redirects", most=MAX_REDIRECTS))


def _checked(written: str) -> "httpx2.URL":
    """The address as it will be sent, so that rules and the user judge that very one."""
    import httpx2

    try:
        url = httpx2.URL(written.strip())
        is_web = url.scheme in ("http", "https") and url.host and _HOST.fullmatch(url.raw_host)
        if not is_web or url.userinfo or not 0 <= (url.port or 0) < 2**16:
            raise ValueError
        return httpx2.URL(
            url_origin(url) + re.sub(r"%[0-9A-Fa-f]{2}", _unescaped, url.raw_path.decode())
        )
    except (httpx2.InvalidURL, ValueError):
        raise ToolError(_prompt("bad-url", url=ascii(written[:200]))) from None


async def _permit(url: "httpx2.URL", title: str, context: ToolContext) -> None:
    await context.guard.authorize_or_ask(
        "webfetch", str(url), title, str(url), f"{url_origin(url)}/*"
    )


def _is_singled_out(url: str, context: ToolContext) -> bool:
    rule = context.guard.policy.rules.deciding_rule(
        "webfetch", lambda rule: matches_wildcard(rule.pattern, url)
    )
    return bool(
        raise_if_denied(rule, url) and rule and rule.action == "ask" and not rule.is_catch_all
    )


def _unescaped(escape: re.Match[str]) -> str:
    """Servers read `%61` as `a`, so a rule has to as well."""
    character = unquote(escape[0])
    return character if re.fullmatch(r"[\w.~-]", character, re.ASCII) else escape[0]


WEBFETCH = Tool("webfetch", WebFetch, webfetch, kind="fetch", read_only=True)
