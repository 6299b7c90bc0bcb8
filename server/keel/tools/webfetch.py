"""`webfetch`: a page from a host that the user has allowed."""

import asyncio
import re
from functools import partial
from typing import TYPE_CHECKING, Annotated
from urllib.parse import unquote

from msgspec import Meta, Struct

from keel.context.fetching import MOST_REDIRECTS, DownloadError, Page, get_once, origin, stays
from keel.conversation.errors import ToolError
from keel.permissions.concerns import unless_denied
from keel.permissions.rules import matches
from keel.tools.tool import Action, Output, Tool, ToolContext
from keel.tools.web_pages import readable
from keel.wording import Wording

if TYPE_CHECKING:
    import httpx2

_say = Wording("tools/webfetch")

LARGEST_PAGE = 5 * 2**20

# Above all no `*`, which would widen the pattern that the user is offered.
_HOST = re.compile(rb"[\w.:-]+")


class WebFetch(Struct):
    url: Annotated[str, Meta(max_length=8000)]


async def webfetch(call: WebFetch, context: ToolContext) -> Action:
    url = await asyncio.to_thread(_checked, call.url)
    await _permit(url, "Fetch this page?", context)
    return partial(_fetch, url, context)


async def _fetch(url: "httpx2.URL", context: ToolContext) -> Output:
    for _ in range(MOST_REDIRECTS + 1):
        try:
            found = await get_once(url, LARGEST_PAGE)
        except DownloadError as error:
            raise ToolError(_say("failed", site=origin(url), reason=error)) from None
        if isinstance(found, Page):
            return await asyncio.to_thread(readable, found, str(url), context.model)
        old, url = url, _checked(str(found))
        if not stays(old, url) or _is_singled_out(str(url), context):
            await _permit(url, f"Follow this redirect from {origin(old)}?", context)
    raise ToolError(_say("redirects", most=MOST_REDIRECTS))


def _checked(written: str) -> "httpx2.URL":
    """The address as it will be sent, so that rules and the user judge that very one."""
    import httpx2

    try:
        url = httpx2.URL(written.strip())
        is_web = url.scheme in ("http", "https") and url.host and _HOST.fullmatch(url.raw_host)
        if not is_web or url.userinfo or not 0 <= (url.port or 0) < 2**16:
            raise ValueError
        return httpx2.URL(
            origin(url) + re.sub(r"%[0-9A-Fa-f]{2}", _unescaped, url.raw_path.decode())
        )
    except (httpx2.InvalidURL, ValueError):
        raise ToolError(_say("bad-url", url=ascii(written[:200]))) from None


async def _permit(url: "httpx2.URL", title: str, context: ToolContext) -> None:
    await context.guard.permit("webfetch", str(url), title, str(url), f"{origin(url)}/*")


def _is_singled_out(url: str, context: ToolContext) -> bool:
    rule = context.guard.policy.rules.deciding("webfetch", lambda rule: matches(rule.pattern, url))
    return bool(
        unless_denied(rule, url) and rule and rule.action == "ask" and not rule.is_catch_all
    )


def _unescaped(escape: re.Match[str]) -> str:
    """Servers read `%61` as `a`, so a rule has to as well."""
    character = unquote(escape[0])
    return character if re.fullmatch(r"[\w.~-]", character, re.ASCII) else escape[0]


WEBFETCH = Tool("webfetch", WebFetch, webfetch, kind="fetch", read_only=True)
