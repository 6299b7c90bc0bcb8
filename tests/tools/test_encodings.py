"""Files in legacy encodings are read, searched and changed in those encodings."""

import pytest

from tests.support.calls import edit, overwrite, patch, read
from tests.support.harness import write_files
from tests.support.model import Call

SAMPLES = [
    ("cp1252", "// café", "// ação €"),
    ("cp1252", "// Größe ändern", "// Übung"),
    ("cp1250", "// Błąd: nie można otworzyć pliku", "// zażółć gęślą"),
    ("cp1251", "// Не удалось открыть файл", "// Ещё раз"),  # noqa: RUF001
    ("koi8-r", "// Не удалось открыть файл", "// Повторить"),  # noqa: RUF001
    ("cp932", "// 表示するファイルを選んでください", "// 能力のソース"),
    ("gb18030", "// 初始化数据库连接失败时返回错误", "// 你好"),
    ("cp949", "// 파일을 열 수 없습니다", "// 다시 시도"),
]
PADDING = "int x = 1;\r\n" * 500


@pytest.mark.parametrize(("encoding", "old", "new"), SAMPLES)
async def test_each_tool_keeps_the_encoding(harness, model, run_calls, project, encoding, old, new):
    file, original = project / "a", f"{PADDING}{old}\r\nend\r\n".encode(encoding)
    file.write_bytes(original)
    assert f"501: {old}\n" in await run_calls(read())
    assert await run_calls(Call("grep", pattern=old[3:])) == f"a\n501: {old}"

    await run_calls(edit(old, f"{old}\n{new}"))
    assert file.read_bytes() == f"{PADDING}{old}\r\n{new}\r\nend\r\n".encode(encoding)
    await run_calls(patch("*** Update File: a", "*** Move to: b", f" {new}", "-end", f"+{new}!"))
    assert (project / "b").read_bytes().endswith(f"{new}\r\n{new}!\r\n".encode(encoding))
    await run_calls(overwrite(f"{old}\n{new}\n", "b"))
    assert (project / "b").read_bytes() == f"{old}\r\n{new}\r\n".encode(encoding)

    assert (await harness.session.undo(to=0)).conflicts == ()
    assert {path.name: path.read_bytes() for path in project.iterdir()} == {"a": original}


@pytest.mark.parametrize("pattern", ["caf. ", r"caf\w", "ca.*lait", "(?i)CAFÉ", "lait", r"caf\xe9"])
async def test_a_regex_matches_characters_and_not_bytes(run_calls, project, pattern):
    write_files(
        project, {"old": "café au lait\n".encode("cp1252"), "other": b"th\xe9\n", "new": "thé\n"}
    )
    assert await run_calls(Call("grep", pattern=pattern)) == "old\n1: café au lait"


async def test_looking_for_legacy_files_adds_no_false_match(run_calls, project):
    write_files(project, {"a": "aéb\n", "b": '"nbformat": 4\n', "c": b"x" * 9000 + b"\xe9\n"})
    for pattern in ("a..b", "^é", "é$"):
        assert await run_calls(Call("grep", pattern=pattern, include="[ab]")) == "No matches."
    assert await run_calls(Call("grep", pattern="ü")) == "No matches."


@pytest.mark.parametrize(
    ("data", "new", "cause"),
    [
        (b"caf\xe9\nx\n", "→ 日本", "encoding is cp1252, which cannot hold: →日本"),
        (b"caf\xe9\nx\n", "ř", "encoding is cp1252, which cannot hold: ř"),
        ("é è\n".encode() + b"caf\xe9\nx\n", "ü", "unknown or mixed"),
        (b"\0\xe9\nx\n", "ü", "unknown or mixed"),
        ("Nie ma kółka\nx\n".encode("cp1250"), "ą", "may be"),
        (b"# coding: latin-1\nx\n", "€", "encoding is iso8859-1, which cannot hold: €"),
    ],
)
async def test_text_that_might_be_garbled_is_refused(run_calls, project, data, new, cause):
    write_files(project, {"a": data})
    assert cause in await run_calls(edit("x", new))
    assert (project / "a").read_bytes() == data
    await run_calls(edit("x", "y"))
    assert (project / "a").read_bytes() == data.replace(b"x", b"y")


@pytest.mark.parametrize(
    "header",
    [
        "#!/usr/bin/python\n# -*- coding: latin-1 -*-",
        '<?xml version="1.0" encoding="ISO-8859-1"?>',
        '<!doctype html>\n<html>\n<head>\n<meta charset="windows-1252">',
        '@charset "iso-8859-15";',
    ],
)
@pytest.mark.parametrize("is_open", [False, True])
async def test_a_declared_encoding_holds_for_the_first_accent(
    open_harness, run_calls, project, header, is_open
):
    harness = open_harness(can_save=True)
    write_files(project, {"a": f"{header}\ntea\n"})
    if is_open:
        harness.editor.open(project / "a")
    await run_calls(edit("tea", "thé"), overwrite(f"{header}\nthé\n", "new"), harness=harness)
    expected = f"{header}\nthé\n".encode("latin-1")
    assert [(project / name).read_bytes() for name in ("a", "new")] == [expected, expected]


async def test_code_that_mentions_an_encoding_declares_nothing(run_calls, project):
    write_files(project, {"a": 'open(name, encoding="latin-1")\ntea\n'})
    await run_calls(edit("tea", "thé"))
    assert (project / "a").read_text("utf-8").endswith("thé\n")


@pytest.mark.parametrize(
    ("name", "header"),
    [
        ("notes.md", "# Text encoding: latin1 is not supported"),
        ("notes.TXT", "Notes\n# Encoding: latin1"),
        ("README", "# Text encoding: latin1 is not supported"),
        ("ci.yaml", "# Text encoding: latin1 is not supported"),
        ("guide.md", '<p>Never write <meta charset="latin1"></p>'),
        ("guide.rst", "Old scripts begin with -*- coding: latin-1 -*-"),
    ],
)
@pytest.mark.parametrize("is_open", [False, True])
async def test_prose_that_mentions_an_encoding_stays_utf8(
    open_harness, run_calls, project, name, header, is_open
):
    harness = open_harness(can_save=False)
    write_files(project, {name: f"{header}\ntea\n"})
    if is_open:
        harness.editor.open(project / name)
    text = f"{header}\nthé →\n"
    change = Call("edit", filePath=name, oldString="tea", newString="thé →")
    await run_calls(change, overwrite(text, f"new/{name}"), harness=harness)
    edited = harness.editor.text(project / name) if is_open else (project / name).read_text("utf-8")
    assert (edited, (project / "new" / name).read_text("utf-8")) == (text, text)


@pytest.mark.parametrize(
    ("name", "header"),
    [
        ("a.py", "# This file uses the encoding: latin-1"),
        ("a.rb", "# encoding: iso-8859-1"),
        ("a.sh", "#!/bin/sh\n# vim: set fileencoding=latin1 :"),
        ("a.c", "/* -*- coding: latin-1 -*- */"),
    ],
)
async def test_a_format_with_declarations_follows_them(run_calls, project, name, header):
    await run_calls(overwrite(f"{header}\nthé\n", name))
    assert (project / name).read_bytes() == f"{header}\nthé\n".encode("latin-1")


async def test_changing_the_declaration_converts_the_file(run_calls, project):
    write_files(project, {"a": b"# coding: latin-1\ncaf\xe9\n"})
    await run_calls(edit("latin-1", "utf-8"))
    assert (project / "a").read_text("utf-8") == "# coding: utf-8\ncafé\n"


async def test_utf8_with_one_damaged_byte_stays_utf8(run_calls, project):
    write_files(project, {"a": "naïve café, déjà vu\n".encode() + b"\xff\nx\n"})
    await run_calls(edit("x", "→"))
    assert (project / "a").read_bytes().endswith(b"\xff\n" + "→\n".encode())


async def test_a_character_with_two_spellings_keeps_its_own(run_calls, project):
    name = b"\xfb\xfc" + "橋さんのファイルを開いてください\n".encode("cp932")
    assert name.decode("cp932").encode("cp932") != name
    write_files(project, {"a": name + b"x\n"})
    await run_calls(edit("x", "はい"))
    assert (project / "a").read_bytes() == name + "はい\n".encode("cp932")


@pytest.mark.parametrize(
    ("can_save", "shown"),
    [(True, "café\nx\n"), (True, "caf\ufffd\nx\n"), (False, "caf\ufffd\nx\n")],
)
async def test_a_buffer_that_would_be_saved_wrongly_is_bypassed(
    open_harness, run_calls, project, can_save, shown
):
    write_files(project, {"a": b"caf\xe9\nx\n"})
    harness = open_harness(can_save=can_save)
    harness.editor.buffers.opened(project / "a", shown, 0)
    await run_calls(edit("x", "ação €"), harness=harness)
    assert (project / "a").read_bytes() == "café\nação €\n".encode("cp1252")


async def test_an_unsaved_buffer_takes_only_what_its_file_can_hold(harness, run_calls, project):
    write_files(project, {"a": b"caf\xe9\nx\n"})
    harness.editor.buffers.opened(project / "a", "café\nx\n", 0)
    harness.editor.type(project / "a", "café\nx\nmine\n")
    assert "cannot hold: →" in await run_calls(edit("x", "→"))
    await run_calls(edit("x", "ação"))
    assert harness.editor.text(project / "a") == "café\nação\nmine\n"


async def test_the_user_and_the_model_see_letters_in_diffs(harness, model, run_calls, project):
    write_files(project, {"a": b"caf\xe9\n"})
    await run_calls(read(), edit("café", "crème"))
    review = harness.keel.changes
    assert [(h.old, h.new) for h in await review.hunks(project / "a")] == [("café\n", "crème\n")]
    assert (await harness.entries())[-2].diff.endswith("-café\n+crème")
    await review.keep()

    write_files(project, {"a": b"cr\xe8me br\xfbl\xe9e\n"})
    model.script("I see.")
    await harness.run_turn()
    assert "-crème\n+crème brûlée" in model.requests[-1].latest


@pytest.mark.parametrize(
    ("encoding", "old", "new"),
    [
        ("cp1252", "price = '£5'", "año"),
        ("cp1252", "// µs timer", "ça"),
        ("cp1252", "// naïve", "façade"),
        ("cp1252", "// à faire", "déjà"),
        ("cp1252", "// È già così, però è lì", "perché"),
        ("cp1252", "// café – prix à l’unité", "ação"),  # noqa: RUF001
        ("cp1252", "// see §3", "é"),
        ("cp1250", "// Michał", "Paweł"),
        ("cp1250", "// chyba při čtení", "řádek"),
        ("gb18030", "// 系统时钟初始化", "结束"),
        ("gb18030", "// 删除用户信息", "结束"),
        ("cp949", "// 초기화", "종료"),
        ("cp1252", '<meta charset="iso-8859-1">“quoted”', "5 €"),
        ("gbk", '<meta charset="gb2312">初始化', "镕"),
        ("cp932", '@charset "Shift_JIS"; /* 初期化 */', "①"),
    ],
)
async def test_a_few_characters_are_enough(run_calls, project, encoding, old, new):
    write_files(project, {"a": f"{old}\nEND\n".encode(encoding)})
    assert f"1: {old}\n" in await run_calls(read())
    await run_calls(edit("END", new))
    assert (project / "a").read_bytes() == f"{old}\n{new}\n".encode(encoding)


@pytest.mark.parametrize("read_as", ["utf-8", "latin-1", "cp1252"])
async def test_a_reload_is_not_taken_for_unsaved_work(open_harness, run_calls, project, read_as):
    """VS Code reports a reload as a change, in whichever encoding it opened the file."""
    file, harness = project / "a", open_harness(can_save=True)
    file.write_bytes(b"caf\xe9\nx\ny\n")
    harness.editor.buffers.opened(file, file.read_text(read_as, "replace"), 0)
    await run_calls(edit("x", "5 €"), harness=harness)
    harness.editor.type(file, file.read_text(read_as, "replace"))
    assert await run_calls(edit("y", "crème"), harness=harness) == "Edited a."
    assert file.read_text("cp1252") == "café\n5 €\ncrème\n"

    harness.editor.type(file, harness.editor.text(file) + "é")
    assert "unsaved changes" in await run_calls(edit("5", "6"), harness=harness)
