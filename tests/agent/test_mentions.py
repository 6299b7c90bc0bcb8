import random

import pytest
from PIL import Image

from keel.agent.prompting import mentions
from keel.agent.prompting.mention_syntax import Mention, parse_mentions
from keel.conversation.entries import Prompt
from tests.support.harness import write_files
from tests.support.stored import files_without_secrets

NUMBERS = "".join(f"line {n}\n" for n in range(1, 31))


@pytest.fixture
def attached(harness, model):
    async def attached(text):
        model.script("Ok.")
        await harness.run_turn(text)
        return (await harness.entries(Prompt))[-1].attachments

    return attached


@pytest.mark.parametrize(
    ("text", "name", "lines"),
    [
        ("See @a.py.", "a.py", None),
        ("(see @src/a.py#L10-20), then", "src/a.py", (10, 20)),
        ("@a#L10?", "a", (10, 10)),
        ("@a#20-10", "a", (10, 20)),
        ("@a#L0-L20", "a", (1, 20)),
        ('@"my notes.md"#L2-3.', "my notes.md", (2, 3)),
        ("**@src/** and @src/", "src/", None),
        ("[@app/(shop)/[id]]", "app/(shop)/[id]", None),
        ("@a.py's tests", "a.py", None),
        ("```\n@b\n```\r\n`@c` it`s\n\n@a `", "a", None),
    ],
)
def test_the_forms_of_a_mention(text, name, lines):
    assert parse_mentions(text) == [Mention(name, lines)]


@pytest.mark.parametrize(
    "text",
    [
        "me@a.py https://example.com/@a @ @.",
        "`@a` and `` ` @b ``",
        "````\n```\n@a\n````",
        "~~~\n@a",
        "@app.get('/x')",
        "@pytest.mark.slow\n@cache\ndef f():",
    ],
)
def test_addresses_code_and_decorators_are_no_mentions(text):
    assert parse_mentions(text) == []


def random_text(chance):
    pieces = [*"@@@\"`#L-/.()[] \n~'\\\0é9", "a", "a.py", "```", "#L1", "def f(", "x" * 300]
    return "".join(chance.choices(pieces, k=chance.randrange(30)))


def test_any_text_parses_and_hides_no_mention_before_it():
    chance = random.Random(3)
    for _ in range(3000):
        text = random_text(chance)
        first, *rest = parse_mentions(f"@first.py#L2\n\n{text}")
        assert first == Mention("first.py", (2, 2))
        assert all(m.name and (not m.lines or 1 <= m.lines[0] <= m.lines[1]) for m in rest)
        assert parse_mentions(f"{'~' * 40}\n{text}") == []


async def test_no_text_stops_a_prompt(attached, harness, project):
    write_files(project, {"a.py": "Text."})
    (project / "a").symlink_to("a")
    harness.editor.refuse()
    chance = random.Random(4)
    for _ in range(10):
        text = " @".join(random_text(chance).replace("`", "") for _ in range(40))
        assert (await attached(f"@a.py\n\n@a {text}"))[0].label == "a.py"


async def test_unsaved_lines_are_attached_with_their_rules(attached, harness, model, project):
    write_files(project, {"src/a.py": "Saved.", "src/AGENTS.md": "Inner rule."})
    harness.editor.type(project / "src/a.py", NUMBERS)
    harness.editor.type(project / "new.py", "Typed.")
    part, new, folder = await attached("@src/a.py#L10-11, @new.py @./new.py and @src/.")
    assert part.text.endswith(":\n10: line 10\n11: line 11\n[More from offset=12]")
    assert new.text.endswith("1: Typed.")
    assert folder.text.endswith("AGENTS.md\na.py")
    assert "Inner rule." in model.requests[0].text
    assert harness.notices == []


async def test_only_a_name_like_a_path_is_reported_missing(attached, harness, project):
    write_files(project, {"a": NUMBERS, "b": b"\0"})
    assert await attached("@someone @pytest.fixture @gone.py @a#L99 @b") == ()
    missing, past, binary = harness.notices
    assert missing.startswith("@gone.py is not attached. There is no such file")
    assert "the last line is 30" in past
    assert "binary" in binary


async def test_a_refused_secret_is_in_no_request_and_not_stored(attached, harness, model, project):
    write_files(project, {".env": "KEY=hunter2"})
    harness.editor.type(project / ".env", "KEY=hunter2 typed")
    (project / "link").symlink_to(".env")
    harness.editor.refuse()
    assert await attached("@.env @link#L1") == ()
    assert [notice.endswith("not allowed.") for notice in harness.notices] == [True, True]
    assert "hunter2" not in model.requests[0].text
    stored = [file.read_bytes() for file in files_without_secrets()]
    assert any(b"@link#L1" in data for data in stored)
    assert not any(b"hunter2" in data for data in stored)


async def test_the_total_is_bounded_and_truncation_is_reported(
    attached, harness, project, monkeypatch
):
    monkeypatch.setattr(mentions, "MAX_TEXT_BYTES", 700)
    write_files(project, dict.fromkeys("abc", NUMBERS))
    whole, cut = await attached("@a @b @c")
    assert whole.text.endswith("30: line 30")
    assert "[More from offset=" in cut.text
    assert "@b is attached only up to line" in harness.notices[0]
    assert "@c is not attached. The prompt is full" in harness.notices[1]


async def test_an_image_is_attached(attached, project):
    Image.new("RGB", (4, 4)).save(project / "my shot.png")
    note, image = await attached('@"my shot.png"')
    assert (note.path, image.mime) == (str(project / "my shot.png"), "image/png")


async def test_a_reference_gives_its_path_and_files(attached, harness, configure, project):
    lib = project.with_name("lib")
    write_files(lib, {"z.md": "Read me.", ".env": "", **{f"src/{n:03}": "" for n in range(120)}})
    configure(references={"lib": {"path": str(lib)}})
    whole, part, file = await attached("@lib, @lib/src @lib/z.md @lib/gone")
    assert f"{lib}. Its files:\nz.md\nsrc/000\n" in whole.text
    assert whole.text.endswith("src/098\n[21 more; use glob or grep]")
    assert f"{lib}/src. Its files:\n000\n" in part.text
    assert file.text.endswith("1: Read me.")
    assert harness.notices == [f"@lib/gone is not attached. There is no {lib}/gone."]
    assert harness.editor.questions == []


async def test_skills_are_named_with_a_slash_at_the_start_or_an_at(attached, harness, project):
    for name in ("one", "two", "three"):
        skill = f"---\nname: {name}\ndescription: Does it.\n---\nBody."
        write_files(project, {f".keel/skills/{name}/SKILL.md": skill})
    await attached("/one with @two, @one and not /three")
    assert (await harness.entries(Prompt))[0].skills == ("one", "two")
