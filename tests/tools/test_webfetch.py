import io

import pytest
from PIL import Image

from keel.context import http
from keel.context.http import FetchedPage
from keel.conversation.errors import RefusedError, ToolError
from keel.tools.webfetch import MAX_PAGE_BYTES, WEBFETCH, convert_page
from tests.support.editor import Answer, labels
from tests.support.model import Call
from tests.support.tools import call, tool_context
from tests.support.web_server import WebServer


@pytest.fixture
def context(project):
    return tool_context(project)


@pytest.fixture
def site():
    with WebServer() as site:
        yield site


async def fetch(context, url):
    return (await call(WEBFETCH, context, url=url)).text


async def test_html_becomes_markdown_with_whole_links_and_no_scripts(context, site):
    site.pages["/a/b"] = '<html><script>x()</script><h1>Café</h1><a href="c">a_b</a>'
    assert await fetch(context, f"{site.url}/a/b") == f"# Café\n\n[a_b]({site.url}/a/c)"
    (question,) = context.files.editor.questions
    assert question.detail == f"{site.url}/a/b"
    assert f"`{site.url}/*`" in labels(question)[1]


async def test_nothing_is_sent_before_the_user_agrees(context, site):
    context.files.editor.refuse()
    with pytest.raises(RefusedError):
        await fetch(context, site.url)
    assert site.requested == []


async def test_only_a_redirect_that_leaves_the_site_asks_again(context, site):
    answers = iter(["Allow", "Refuse", "Allow", "Allow"])
    context.files.editor.answer = lambda _: Answer(next(answers))
    with WebServer() as other:
        site.pages = {"/": (302, {"Location": "/b"}), "/b": (302, {"Location": f"{other.url}/c"})}
        other.pages["/c"] = "There."
        with pytest.raises(RefusedError):
            await fetch(context, site.url)
        assert (site.requested, other.requested) == (["/", "/b"], [])
        assert await fetch(context, site.url) == "There."


@pytest.mark.parametrize("form", ["ftp://{}/", "{}", "http://me:secret@{}/", "http://{}99999/"])
async def test_a_bad_address_is_refused_without_a_question(context, site, form):
    with pytest.raises(ToolError, match="must be an http"):
        await fetch(context, form.format(site.url.removeprefix("http://")))
    assert context.files.editor.questions == []


@pytest.mark.parametrize(
    ("page", "reason"),
    [
        ((404, {}), "answered 404"),
        ((302, {"Location": "/"}), "over 5 redirects"),
        ((200, {"Content-Encoding": "gzip"}), "compresses"),
        (b"x" * (MAX_PAGE_BYTES + 1), "too large"),
        (b"\x7fELF\0\0\1", "neither text"),
    ],
    ids=["missing", "loop", "compressed", "large", "binary"],
)
async def test_a_failure_names_its_cause(context, site, page, reason):
    site.pages["/"] = page
    with pytest.raises(ToolError, match=reason):
        await fetch(context, site.url)


async def test_a_silent_server_is_given_up_on(context, site, monkeypatch):
    monkeypatch.setattr(http, "TIMEOUT_SECONDS", 0.2)
    site.answering.clear()
    with pytest.raises(ToolError, match="took over"):
        await fetch(context, site.url)


async def test_an_image_is_attached(context, site):
    Image.new("RGB", (2, 2)).save(image := io.BytesIO(), "png")
    site.pages["/"] = image.getvalue()
    (media,) = (await call(WEBFETCH, context, url=site.url)).media
    assert (media.mime, media.data) == ("image/png", image.getvalue())


@pytest.mark.parametrize(
    "page",
    [
        FetchedPage("Привет".encode("koi8-r"), "text/plain", "koi8-r"),
        FetchedPage('<meta charset="koi8-r">Привет'.encode("koi8-r"), "text/html", None),
        FetchedPage("Привет".encode(), "text/plain", "no-such-charset"),
        FetchedPage(("<div>" * 2000 + "Привет").encode(), "text/html", None),
    ],
)
def test_the_text_survives_any_charset_and_any_depth(context, page):
    assert convert_page(page, "", context.model).text == "Привет"


async def test_an_escaped_letter_does_not_get_round_a_deny(harness, model, configure):
    configure(permission={"webfetch": {"*": "allow", "*/admin*": "deny"}})
    model.script(Call("webfetch", url=f"{model.url}/%61dmin"), "Ok.")
    await harness.run_turn()
    assert "*/admin*" in model.requests[1].results[0]
