import os
from pathlib import Path, PureWindowsPath
from random import Random

import pytest

from keel.api import ContextPage, OutputPage, TranscriptPage, page_uri
from keel.lsp.pages import parse_page_uri
from keel.lsp.uris import file_name, path_of


@pytest.mark.parametrize(
    ("uri", "name"),
    [
        ("file:///a/b%20c.py", "/a/b c.py"),
        ("FILE:/a/é+b.py", "/a/é+b.py"),
        ("file://localhost/a", "/a"),
        ("file:///a/%FF%23%25", "/a/\udcff#%"),
        ("file://elsewhere/a", None),
        ("file:///a%00", None),
        ("file:a", None),
        ("untitled:Untitled-1", None),
        ("git:/a/b.py?ref", None),
        ("/a/b.py", None),
        ("", None),
    ],
)
def test_reads_posix_uris(uri, name):
    assert file_name(uri, windows=False) == name


@pytest.mark.parametrize(
    ("uri", "name"),
    [
        ("file:///c%3A/My%20Code/a.py", r"C:\My Code\a.py"),
        ("file:///C:/My%20Code/a.py", r"C:\My Code\a.py"),
        ("file://localhost/d:/a.py", r"D:\a.py"),
        ("file://server/share/a.py", r"\\server\share\a.py"),
    ],
)
def test_reads_windows_uris(uri, name):
    assert file_name(uri, windows=True) == name
    assert file_name(PureWindowsPath(name).as_uri(), windows=True) == name


def test_any_file_name_survives_the_round_trip():
    random = Random(3)
    allowed = [byte for byte in range(1, 256) if byte != ord("/")]
    for _ in range(500):
        path = Path("/folder", os.fsdecode(bytes(random.choices(allowed, k=8))))
        assert path_of(path.as_uri()) == path


@pytest.mark.parametrize(
    "page", [TranscriptPage("ab1"), ContextPage("ab1"), ContextPage(None), OutputPage("a", "b.txt")]
)
def test_a_page_is_found_with_one_slash_or_three(page):
    assert (
        parse_page_uri(page_uri(page))
        == parse_page_uri(page_uri(page).replace(":///", ":/"))
        == page
    )


@pytest.mark.parametrize(
    "path", ["a/outputs/../../keel.txt", "../outputs/a.txt", "a/outputs/..%2Fb.txt", "a/outputs/"]
)
def test_no_page_lies_outside_a_sessions_folder(path):
    assert parse_page_uri(f"keel:///{path}") is None
