import io
import os
import random
import re
import tracemalloc

import pytest
from PIL import Image
from pypdf import PdfWriter

from keel.conversation.errors import RefusedError, ToolError
from keel.tools import media
from keel.tools.read import READ
from keel.tools.truncation import truncate_output
from tests.support.harness import write_files
from tests.support.tools import call, tool_context


@pytest.fixture
def context(project):
    return tool_context(project)


async def read(context, name, **arguments):
    return (await call(READ, context, filePath=name, **arguments)).text


@pytest.mark.parametrize(
    ("data", "expected"),
    [
        (b"a\n\nb\n", "1: a\n2: \n3: b"),
        (b"a\nb", "1: a\n2: b"),
        (b"\xef\xbb\xbfa\r\nb\r\n", "1: a\n2: b"),
        ("\ufeffé\r\n😀\n".encode("utf-16-le"), "1: é\n2: 😀"),
        ("\ufeffé\n".encode("utf-16-be"), "1: é"),
        (b"\xc3\xa9 caf\xe9\n", "1: \xe9 caf\ufffd"),
        ("a\fb\u2028c\x85d\n".encode(), "1: a\fb\u2028c\x85d"),
        (b"", "[Empty file]"),
        (b"x" * 2000 + b"\r\n", "1: " + "x" * 2000),
        ("😀".encode() * 2001, "1: " + "😀" * 2000 + "[… line cut]"),
    ],
    ids=lambda value: repr(value[:12]),
)
async def test_lines_are_numbered_as_an_editor_shows_them(context, project, data, expected):
    write_files(project, {"f": data})
    output = await call(READ, context, filePath="f")
    assert (output.text, output.touched) == (expected, (project / "f",))


async def test_offset_and_limit_choose_a_page(context, project):
    write_files(project, {"f": "a\nb\nc\nd"})
    assert await read(context, "f", offset=2, limit=2) == "2: b\n3: c\n[More from offset=4]"
    assert await read(context, "f", offset=3, limit=2) == "3: c\n4: d"
    with pytest.raises(ToolError, match="the last line is 4"):
        await read(context, "f", offset=5)


@pytest.mark.parametrize(("lines", "size"), [(2000, 51_200), (300, 51_200), (2000, 9000)])
async def test_pages_fit_the_limits_and_add_up_to_the_file(project, lines, size):
    chance = random.Random(2)
    written = ["é😀x"[: chance.randint(0, 3)] * chance.randint(0, 30) for _ in range(9000)]
    write_files(project, {"f": "\r\n".join(written) + "\r\n"})
    context, rows, offset = tool_context(project, lines=lines, size=size), [], 1
    while offset:
        page = await read(context, "f", offset=offset)
        assert truncate_output(page, context).output is None
        page, _, more = page.partition("\n[More from offset=")
        rows += page.split("\n")
        offset = int(more[:-1] or 0)
    assert rows == [f"{number}: {line}" for number, line in enumerate(written, 1)]


async def test_a_line_larger_than_the_limit_is_cut_to_fit(project):
    write_files(project, {"f": "é" * 500 + "\nb"})
    page = await read(tool_context(project, size=200), "f")
    assert len(page.encode()) <= 200
    assert re.fullmatch(r"1: é+\[… line cut\]\n\[More from offset=2\]", page)


async def test_a_huge_line_is_passed_with_flat_memory(context, project):
    write_files(project, {"f": b"x" * 50 * 2**20 + b"\nlast\n"})
    tracemalloc.start()
    page = await read(context, "f")
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert page == f"1: {'x' * 2000}[… line cut]\n2: last"
    assert peak < 3 * 2**20


async def test_unsaved_text_wins(context, project):
    write_files(project, {"old": "disk\n"})
    context.files.editor.type(project / "old", "marker\n")
    context.files.editor.type(project / "new", "lone \ud83d\n")
    assert await read(context, "old") == "1: marker"
    assert await read(context, "new") == "1: lone \ufffd"
    assert await read(context, ".") == "new\nold"


async def test_a_folder_is_listed_in_order_and_paged(context, project):
    write_files(project, {"b/x": "", "a": "", "c\nd": "", os.fsdecode(b"e\xff"): ""})
    (project / "loop").symlink_to("loop")
    assert await read(context, ".") == 'a\nb/\n"c\\nd"\ne\ufffd\nloop'
    assert await read(context, ".", offset=2, limit=1) == "b/\n[More from offset=3]"
    with pytest.raises(ToolError, match="the last entry is 5"):
        await read(context, ".", offset=6)


@pytest.mark.parametrize(
    ("name", "message"),
    [
        ("src/Mian.py", "Similar: src/main.py$"),
        ("nowhere/at/all", "nowhere/at/all does not exist.$"),
        ("src/main.py/x", "does not exist"),
        ("nul", "binary file of 3 bytes"),
        ("controls", "binary file"),
        ("fifo", "pipe, socket or device"),
        ("a\0b", "no path can"),
        ("\ud83d", "no path can"),
    ],
    ids=ascii,
)
async def test_what_cannot_be_read_says_why(context, project, name, message):
    write_files(
        project, {"src/main.py": "", "src/zzz.py": "", "nul": b"a\0b", "controls": b"\1\2a"}
    )
    os.mkfifo(project / "fifo")
    with pytest.raises(ToolError, match=message):
        await read(context, name)


async def test_a_symlink_loop_is_an_ordinary_error(context, project):
    (project / "loop").symlink_to("loop")
    with pytest.raises((ToolError, OSError), match=r"loop of symlinks|levels of symbolic links"):
        await read(context, "loop")


@pytest.mark.parametrize("name", [".env", "innocent", "link/file", "link", "link/missing"])
async def test_secrets_and_files_outside_the_workspace_need_approval(context, project, name):
    write_files(project, {".env": "KEY=1", "../beside/file": "text"})
    (project / "innocent").symlink_to(".env")
    (project / "link").symlink_to("../beside")
    context.files.editor.type(project / ".env", "KEY=2")
    context.files.editor.refuse()
    with pytest.raises(RefusedError):
        await read(context, name)


def image(kind, size=(8, 8), **options):
    Image.new("RGB", size, "red").save(data := io.BytesIO(), kind, **options)
    return data.getvalue()


def pdf(pages=1, password=None):
    writer = PdfWriter()
    for _ in range(pages):
        writer.add_blank_page(10, 10)
    if password:
        writer.encrypt(password)
    writer.write(data := io.BytesIO())
    return data.getvalue()


async def attached(context, data):
    write_files(context.home, {"file.txt": data})
    (only,) = (await call(READ, context, filePath="file.txt")).media
    return only


@pytest.mark.parametrize("kind", ["png", "jpeg", "gif", "webp", "pdf"])
async def test_media_is_known_by_its_bytes_and_given_to_models_that_take_it(context, kind):
    data = pdf() if kind == "pdf" else image(kind)
    found = await attached(context, data)
    assert found.mime.endswith(f"/{kind}") and found.data == data
    with pytest.raises(ToolError, match="this model does not take"):
        await attached(tool_context(context.home, media=False), data)


@pytest.mark.parametrize("kind", ["png", "jpeg"])
async def test_a_wide_image_is_scaled_down(context, kind):
    found = await attached(context, image(kind, (9000, 90)))
    scaled = Image.open(io.BytesIO(found.data))
    assert (scaled.size, scaled.get_format_mimetype()) == ((2000, 20), found.mime)


async def test_a_heavy_image_is_scaled_until_it_fits(context, monkeypatch):
    monkeypatch.setattr(media, "MAX_IMAGE_BYTES", 5000)
    noise = Image.frombytes("RGB", (100, 100), random.Random(3).randbytes(30_000))
    noise.save(data := io.BytesIO(), "png")
    assert len((await attached(context, data.getvalue())).data) <= 5000


async def test_an_animation_becomes_its_first_frame(context):
    data = image("gif", save_all=True, append_images=[Image.new("RGB", (8, 8), "blue")])
    found = await attached(context, data)
    assert found.mime == "image/png"
    assert Image.open(io.BytesIO(found.data)).getpixel((0, 0)) == (255, 0, 0, 255)


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: image("png", (300, 300))[:100], "cannot be decoded"),
        (lambda: b"%PDF-1.7 and no more", "cannot be decoded"),
        (lambda: pdf(password="word"), "encrypted"),
        (lambda: pdf(pages=101), "101 pages"),
        (lambda: pdf() + b" " * media.MAX_PDF_BYTES, "over 10 MB"),
    ],
)
async def test_media_that_a_provider_would_reject_is_refused(context, make, message):
    with pytest.raises(ToolError, match=message):
        await attached(context, make())
