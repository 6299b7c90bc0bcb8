from pathlib import Path

import pytest

from keel.app.views import transcript as module
from keel.app.views.transcript import Transcript
from keel.conversation.entries import (
    CompactionFailed,
    ContextSection,
    ContextUpdate,
    ContextWindowLearned,
    Failure,
    Prompt,
    Prune,
    Reply,
    ToolResult,
    ToolStart,
)
from keel.conversation.parts import Attachment, Reasoning, Text, ToolCall
from keel.conversation.usage import Finish, Usage

RULES = ContextSection("keel/rules/pkg/AGENTS.md", "pkg/AGENTS.md", "Use tabs.")


def follow(*entries):
    return Transcript("s1", Path(), lambda name: f"keel:///s1/outputs/{name}").follow(list(entries))


def reply(*parts, finish=None):
    return Reply("a/m", parts=list(parts), finish=finish or Finish("done"))


def test_shows_a_whole_turn():
    calls = [
        ToolCall("1", "edit", '{"filePath": "a.py"}'),
        ToolCall("2", "bash", '{"command": "echo `id`"}'),
        ToolCall("3", "read", '{"filePath": ".env"}'),
        ToolCall("4", "grep", '{"pattern": "x"}'),
        ToolCall("5", "glob", '{"pattern": "*"}'),
    ]
    finish = Finish("done", Usage(fresh=250, cache_read=750, output=20), cost=0.0125)
    transcript = follow(
        Prompt("Fix it.", "build", "a/m", (Attachment("a.py:1-2", "secret wording"),)),
        reply(Reasoning("First,\n\nlook."), Text("On it."), *calls, finish=finish),
        ToolResult("1", "done", "ok", diff="@@ -1,1 +1,1 @@\n-a\n+b"),
        ToolResult("2", "done", "cut", output="f0.txt"),
        ToolResult("3", "refused", "No [way](x)."),
        ToolStart("4"),
        ContextUpdate((RULES,), {RULES.key: object()}),
    )
    text = transcript.markdown(Reply("a/m", parts=[Text("Nearly")]), "Writing")
    assert text.split("\n\n") == [
        "# Session s1",
        "## You",
        "Fix it.",
        "- Attached: `a.py:1-2`",
        "## Keel (build, a/m)",
        "> First,\n>\n> look.",
        "On it.",
        "- ✓ `edit a.py`",
        "```diff\n@@ -1,1 +1,1 @@\n-a\n+b\n```",
        "- ✓ `` bash echo `id` `` [whole output](keel:///s1/outputs/f0.txt)\n"
        "- ✗ `read .env` refused: `No [way](x).`\n"
        "- … `grep x` running\n"
        "- … `glob *` waiting\n"
        "- ◆ Rules injected: `pkg/AGENTS.md`",
        "Nearly",
        "_Now:_ `Writing`",
        "---",
        "1,000 tokens in (75% cached), 20 out, $0.0125 at list prices\n",
    ]
    for line, block in transcript.blocks_with_lines():
        assert text.split("\n")[line] == block.text.split("\n")[0]


def test_says_whether_rules_are_new_changed_or_gone():
    date = ContextSection("keel/date", "Date", "It is Sunday.")
    changes = [(RULES, object()), (RULES, object()), (RULES, None), (date, object())]
    text = follow(*(ContextUpdate((each,), {each.key: known}) for each, known in changes)).markdown(
        None, None
    )
    marks = [line.partition(":")[0][4:] for line in text.splitlines()[2:]]
    assert marks == ["Rules injected", "Rules updated", "Rules removed", "Context updated"]


def test_labels_what_is_estimated_or_has_no_price():
    finish = Finish("done", Usage(fresh=10, output=2, estimated=True))
    text = follow(reply(Text("Hi."), finish=finish)).markdown(None, None)
    assert text.endswith("Estimated: 10 tokens in (0% cached), 2 out, no price known\n")


def test_shows_each_failed_attempt_and_the_last_only_once():
    attempts = [reply(finish=Finish("failed", detail=detail)) for detail in ("Busy.", "Down.")]
    text = follow(*attempts, Failure("Down. (Given up.)")).markdown(None, None)
    assert text.endswith(
        "- ! This attempt failed: `Busy.`\n\n**Failed.**\n\n```text\nDown. (Given up.)\n```\n"
    )


@pytest.mark.parametrize(
    ("written", "shown"),
    [("````py\r\n```\rx", "````py\n```\nx\n````"), ("```\nx\n```", None), ("```x``` y", None)],
)
def test_an_open_code_block_swallows_nothing(written, shown):
    text = follow(reply(Text(written))).markdown(None, None)
    assert text == f"# Session s1\n\n{shown or written}\n"


def test_renders_only_what_is_new(monkeypatch):
    branch = [reply(Text(f"Reply {number}")) for number in range(100)]
    transcript, rendered = Transcript("s1", Path(), str).follow(branch), []
    transcript.markdown(None, None)
    monkeypatch.setattr(module, "close_open_fences", lambda text: rendered.append(text) or text)
    branch.append(reply(Text("New")))
    assert "Reply 99\n\nNew\n\nPart" in transcript.follow(branch).markdown(reply(Text("Part")), "")
    assert rendered == ["New", "Part"]


def test_marks_steering_skills_and_a_held_change():
    calls = ToolCall("1", "edit", '{"filePath": "a.py"}'), ToolCall("2", "skill", '{"name": "pdf"}')
    transcript = follow(
        Prompt("Release it.", "build", "a/m", skills=("release",)),
        reply(*calls),
        ToolResult("1", "held", "Words for the model."),
        ToolResult("2", "done", "Loaded.", skills=("pdf",)),
        ContextUpdate(
            (ContextSection("keel/skill/pdf", "Skill pdf", "Do."),), {"keel/skill/pdf": object()}
        ),
        Prompt("Not that one.", "build", "a/m", steering=True),
    )
    assert transcript.markdown(None, None).split("\n\n")[1:8] == [
        "## You",
        "Release it.",
        "- Skill named: `release`",
        "## Keel (build, a/m)",
        "- ↻ `edit a.py` held: `not made, since the model had not seen this file's rules`\n"
        "- ✓ `skill pdf`\n"
        "- ◆ Skill loaded: `pdf`",
        "## You (steering the running turn)",
        "Not that one.",
    ]


def test_marks_changes_to_the_history_and_counts_a_failed_summary():
    text = follow(
        Prune((1,), 21_000, "it pays for itself"),
        ContextWindowLearned("a/m", 8192, 32_768),
        CompactionFailed("It was empty.", "a/m", (Finish("done", Usage(fresh=900), 0.25),)),
    ).markdown(None, None)
    assert "◆ Pruned old output (it pays for itself): about 21,000 tokens freed" in text
    assert "◆ Window learned: a/m is now held to 8,192 tokens" in text
    assert "! Not compacted; the history is unchanged: `It was empty.`" in text
    assert "900 tokens in (0% cached), 0 out, $0.2500" in text
