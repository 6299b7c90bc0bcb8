import pytest
from lsprotocol import types

from keel.lsp.documents import Documents


@pytest.fixture
def documents():
    return Documents("utf-16")


@pytest.fixture
def file(project):
    (project / "a.py").write_text("old\n")
    return project / "a.py"


def opened(documents, uri):
    item = types.TextDocumentItem(uri, "python", 1, "old\n")
    documents.did_open(types.DidOpenTextDocumentParams(item))


def changed(documents, uri, *texts):
    changes = [types.TextDocumentContentChangeWholeDocument(text) for text in texts]
    document = types.VersionedTextDocumentIdentifier(7, uri)
    documents.did_change(types.DidChangeTextDocumentParams(document, changes))


def closed(documents, uri):
    documents.did_close(types.DidCloseTextDocumentParams(types.TextDocumentIdentifier(uri)))


def test_the_clients_own_spelling_is_remembered(documents, file):
    uri = f"file://localhost{file}"
    opened(documents, uri)
    assert documents.uri_of(file) == uri
    closed(documents, uri)
    assert documents.uri_of(file) == file.as_uri()
    assert not documents.buffers


def test_of_two_names_for_a_file_the_last_changed_stands_for_it(documents, file, project):
    (project / "link.py").symlink_to(file)
    real, link = file.as_uri(), (project / "link.py").as_uri()
    opened(documents, link)
    changed(documents, link, "typed\n")
    opened(documents, real)
    assert (documents.buffers.get(file).text, documents.uri_of(file)) == ("typed\n", link)
    changed(documents, real, "other\n")
    assert (documents.buffers.get(file).text, documents.uri_of(file)) == ("other\n", real)
    closed(documents, real)
    assert (documents.buffers.get(file).text, documents.uri_of(file)) == ("typed\n", link)
    assert documents.buffers.get(file).sync_state() == "unsaved"


def test_what_is_no_file_or_was_never_opened_is_ignored(documents, file):
    opened(documents, "untitled:1")
    for uri in ("untitled:1", file.as_uri()):
        changed(documents, uri, "new")
        closed(documents, uri)
    assert not documents.buffers


async def test_a_text_is_seen_though_a_keystroke_follows_in_the_same_message(documents, file):
    opened(documents, file.as_uri())
    landed = documents.buffers.wait_until(lambda: documents.buffers.get(file).text == "edit\n")
    changed(documents, file.as_uri(), "edit\n", "edit, typed\n")
    assert landed.done()
    assert documents.buffers.get(file).version == 7
