import asyncio

import pytest

from keel.context import downloads, http
from keel.conversation.entries import ContextUpdate
from tests.support.harness import until
from tests.support.web_server import WebServer


@pytest.fixture
def site(configure, monkeypatch):
    monkeypatch.setattr(downloads, "FIRST_WAIT_SECONDS", 60)
    with WebServer() as site:
        site.pages["/rules.md"] = "Use tabs."
        configure(instructions=[f"{site.url}/rules.md"])
        yield site


async def report_when(harness, condition):
    while not condition(report := await harness.context_report()):
        await asyncio.sleep(0.01)
    return report


def complaints(report):
    return "\n".join(finding.message for finding in report.findings)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
async def test_a_first_download_is_in_the_baseline_and_is_kept(harness, model, site, encoding):
    site.pages["/rules.md"] = "Use tabs.\r\nSay café.\r\n".encode(encoding)
    model.script("One.", "Two.")
    await harness.run_turn()
    await harness.restart()
    await harness.run_turn()
    assert f"from: {site.url}/rules.md\nUse tabs.\nSay café." in model.requests[0].system
    assert site.requested == ["/rules.md"]


async def test_a_slow_download_arrives_later_without_authority(harness, model, site, monkeypatch):
    monkeypatch.setattr(downloads, "FIRST_WAIT_SECONDS", 0.01)
    site.answering.clear()
    model.script("One.", "Two.")
    await harness.run_turn()
    assert "unavailable" in [item.state for item in (await harness.context_report()).items]
    site.answering.set()
    await report_when(harness, lambda report: "Use tabs." in repr(report.items))
    await harness.run_turn()
    assert "Use tabs." not in model.requests[0].text
    assert "Use tabs." in model.requests[1].latest
    [update] = await harness.entries(ContextUpdate)
    assert [section.authority for section in update.sections] == [False]


async def test_an_old_copy_is_renewed_and_serves_while_that_fails(harness, site, monkeypatch):
    await harness.context_report()
    monkeypatch.setattr(downloads, "FRESH_SECONDS", 0)
    site.pages["/rules.md"] = "Use spaces."
    await report_when(harness, lambda report: "Use spaces." in report.system)
    site.__exit__()
    await harness.restart()
    report = await report_when(harness, complaints)
    assert "The last copy is used" in complaints(report)
    assert "Use spaces." in report.system


@pytest.mark.parametrize(
    ("page", "cause"),
    [
        ((503, {}), "answered 503"),
        ((302, {"Location": "/rules.md"}), "redirects over 5 times"),
        ((200, {"Content-Encoding": "gzip"}), "compresses"),
        ("<!DOCTYPE html><p>Log in", "a web page"),
        pytest.param("x" * (2**20 + 1), "too large", id="large"),
    ],
)
async def test_a_failure_is_shown_and_holds_no_prompt(harness, model, site, page, cause):
    site.pages["/rules.md"] = page
    model.script("Ok.")
    await harness.run_turn()
    request_count = len(site.requested)
    assert cause in complaints(await harness.context_report())
    assert site.url not in model.requests[0].text
    assert len(site.requested) == request_count


async def test_redirects_are_followed_only_on_the_same_host(harness, site, configure):
    with WebServer() as other:
        site.pages["/near"] = 301, {"Location": "/rules.md"}
        site.pages["/far"] = 301, {"Location": f"{other.url}/rules.md"}
        configure(instructions=[f"{site.url}/near", f"{site.url}/far"])
        report = await harness.context_report()
    assert "Use tabs." in report.system
    assert f"redirects to {other.url}" in complaints(report)
    assert other.requested == []


async def test_only_http_is_fetched(harness, site, configure, project):
    (project / "private").write_text("hunter2")
    configure(instructions=[(project / "private").as_uri()])
    report = await harness.context_report()
    assert "has to begin with https://" in complaints(report)
    assert "hunter2" not in repr(report)


async def test_secrets_in_an_address_are_not_shown(harness, site, configure):
    site.pages["/a?key=hunter2"] = "Private rules."
    base = site.url.replace("//", "//me:hunter2@")
    configure(instructions=[f"{base}/a?key=hunter2", f"{base}/missing?key=hunter2"])
    report = await harness.context_report()
    assert "Private rules." in report.system
    assert "hunter2" not in repr(report)


async def test_a_silent_server_is_given_up(harness, site, monkeypatch):
    monkeypatch.setattr(http, "TIMEOUT_SECONDS", 0.05)
    site.answering.clear()
    assert "took over 0.05 seconds" in complaints(await harness.context_report())


async def test_closing_ends_a_download(harness, site, monkeypatch):
    monkeypatch.setattr(downloads, "FIRST_WAIT_SECONDS", 0)
    site.answering.clear()
    before = asyncio.all_tasks()
    await harness.context_report()
    await until(lambda: site.requested)
    await harness.keel.close()
    assert asyncio.all_tasks() <= before
