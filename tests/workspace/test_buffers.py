import pytest

from tests.support.editor import FakeEditor


@pytest.fixture
def file(project):
    (project / "a").write_text("one\n")
    return project / "a"


@pytest.fixture
def editor(file):
    editor = FakeEditor()
    editor.open(file)
    return editor


def sync_state(editor, file):
    return editor.buffers.get(file).sync_state()


async def test_typing_makes_a_buffer_unsaved_until_it_is_saved_or_undone(editor, file):
    editor.type(file, "two\n")
    assert sync_state(editor, file) == "unsaved"
    editor.type(file, "one\n")
    assert sync_state(editor, file) == "clean"
    editor.type(file, "three\n")
    await editor.save(file)
    assert sync_state(editor, file) == "clean"


def test_a_changed_disk_makes_a_buffer_stale_until_it_reloads(editor, file):
    file.write_text("from outside\n")
    assert sync_state(editor, file) == "stale"
    editor.type(file, "from outside\n")
    editor.type(file, "from outside, and typed\n")
    assert sync_state(editor, file) == "unsaved"


def test_a_change_on_both_sides_is_a_conflict(editor, file):
    editor.type(file, "typed\n")
    file.write_text("from outside\n")
    assert sync_state(editor, file) == "conflict"


def test_a_touched_file_has_not_changed(editor, file):
    editor.type(file, "typed\n")
    file.write_text("one\n")
    assert sync_state(editor, file) == "unsaved"


@pytest.mark.parametrize(
    ("on_disk", "opened_with", "expected"),
    [
        (b"one\n", "typed before the server started\n", "unsaved"),
        (b"\xef\xbb\xbfone\r\ntwo", "one\ntwo\n", "clean"),
        (b"caf\xe9\n", "café\n", "clean"),
        (None, "\n", "clean"),
        (None, "new\n", "unsaved"),
    ],
)
def test_the_sync_state_of_a_newly_opened_buffer(project, on_disk, opened_with, expected):
    editor, file = FakeEditor(), project / "b"
    if on_disk:
        file.write_bytes(on_disk)
    editor.buffers.opened(file, opened_with, 0)
    assert sync_state(editor, file) == expected
