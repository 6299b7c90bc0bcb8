"""What the model gets of a fetched page: Markdown, plain text or an attachment."""

import re
import tempfile
from contextlib import suppress
from pathlib import Path
from urllib.parse import urljoin

from keel.context.http import FetchedPage
from keel.conversation.errors import ToolError
from keel.conversation.text import sanitize_unicode
from keel.prompt_files import PromptFile
from keel.providers.model import Model
from keel.tools.media import load_media, media_type
from keel.tools.tool import ToolOutcome

_prompt = PromptFile("tools/webfetch")

_HTML = ("text/html", "application/xhtml+xml")
_HTML_START = re.compile(rb"\s*<(!doctype html|html)", re.IGNORECASE)
_NOT_CONTENT = ("script", "style", "template", "svg")


def convert_page(page: FetchedPage, url: str, model: Model) -> ToolOutcome:
    """Slow: call it off the event loop."""
    from bs4 import UnicodeDammit

    if mime := media_type(page.body):
        with tempfile.TemporaryDirectory(prefix="keel-") as folder:
            (file := Path(folder, "page")).write_bytes(page.body)
            return ToolOutcome(
                _prompt("attached", mime=mime), (load_media(file, url, mime, model),)
            )
    is_html = page.mime in _HTML if page.mime else bool(_HTML_START.match(page.body))
    declared = [page.charset] if page.charset else []
    decoded = UnicodeDammit(page.body, declared, is_html=is_html, user_encodings=["utf-8"])
    text = decoded.unicode_markup
    if text is None or "\0" in text:
        raise ToolError(_prompt("binary"))
    return ToolOutcome(
        sanitize_unicode(_markdown(text, url) if is_html else text).strip() or _prompt("empty")
    )


def _markdown(html: str, url: str) -> str:
    from bs4 import BeautifulSoup
    from markdownify import MarkdownConverter

    soup = BeautifulSoup(html, "html.parser")
    for tag in soup.find_all(_NOT_CONTENT):
        tag.extract()
    for name, attribute in (("a", "href"), ("img", "src")):
        for tag in soup.find_all(name):
            # Whole addresses can be fetched in turn; inline data would only cost tokens.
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
