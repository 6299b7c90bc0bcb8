import pytest

from tests.support.editor import Desk


@pytest.fixture
def file(project):
    (project / "a").write_text("one\n")
    return project / "a"


@pytest.fixture
def desk(file):
    desk = Desk()
    desk.open(file)
    return desk


def standing(desk, file):
    return desk.buffers.get(file).standing()


async def test_typing_makes_a_buffer_unsaved_until_it_is_saved_or_undone(desk, file):
    desk.type(file, "two\n")
    assert standing(desk, file) == "unsaved"
    desk.type(file, "one\n")
    assert standing(desk, file) == "clean"
    desk.type(file, "three\n")
    await desk.save(file)
    assert standing(desk, file) == "clean"


def test_a_changed_disk_makes_a_buffer_stale_until_it_reloads(desk, file):
    file.write_text("from outside\n")
    assert standing(desk, file) == "stale"
    desk.type(file, "from outside\n")
    desk.type(file, "from outside, and typed\n")
    assert standing(desk, file) == "unsaved"


def test_a_change_on_both_sides_is_a_conflict(desk, file):
    desk.type(file, "typed\n")
    file.write_text("from outside\n")
    assert standing(desk, file) == "conflict"


def test_a_touched_file_has_not_changed(desk, file):
    desk.type(file, "typed\n")
    file.write_text("one\n")
    assert standing(desk, file) == "unsaved"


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
def test_how_a_buffer_stands_when_it_is_opened(project, on_disk, opened_with, expected):
    desk, file = Desk(), project / "b"
    if on_disk:
        file.write_bytes(on_disk)
    desk.buffers.opened(file, opened_with, 0)
    assert standing(desk, file) == expected
