"""One test for each row of the table of what happens at a safe boundary."""

import datetime

import msgspec
import pytest

from keel.context.epoch import EpochInputs, RulesUnavailableError, reconcile
from keel.context.registry import SourceRegistry
from keel.context.source import FixedFinder, Source, UnavailableError
from keel.context.state import ContextState
from keel.conversation.entries import ContextUpdate, Entry, Epoch, Rewind, active_branch
from keel.conversation.model_request import ToolSpec
from tests.support.harness import write_files
from tests.support.model import Call, Think

FRAME = EpochInputs("/home", "Prompt.", ())


class Fact(Source):
    value_type = str

    def __init__(self, key, value, required=False):
        self.key = self.label = key
        self.value, self.required = value, required

    def load(self, scope):
        if isinstance(self.value, Exception):
            raise self.value
        return self.value

    def baseline(self, value):
        return f"{self.key} is {value}"

    def update(self, old, new):
        return f"{self.key}: {old} to {new}"


class Boundaries:
    def __init__(self, *sources):
        self.sources, self.log = list(sources), []

    def cross(self, frame=FRAME):
        samples = SourceRegistry([FixedFinder(*self.sources)]).sample(None)
        return self.add(reconcile(ContextState().update(active_branch(self.log)), frame, samples))

    def add(self, entry):
        if entry:
            self.log.append(msgspec.json.decode(msgspec.json.encode(entry), type=Entry))
        return entry


def texts(update):
    assert isinstance(update, ContextUpdate)
    return [section.text for section in update.sections]


def test_the_baseline_is_rendered_once_in_the_registrys_order():
    session = Boundaries(Fact("z", "1"), Fact("absent", None), Fact("a", "2"), Fact("z", "3"))
    assert session.cross().system == "Prompt.\n\nz is 1\n\na is 2"
    assert session.cross() is None


def test_changed_new_and_gone_keys_share_one_entry_with_the_snapshot():
    changed, gone = Fact("changed", "1"), Fact("gone", "1")
    session = Boundaries(gone, changed, Fact("same", "1"))
    session.cross()
    changed.value = "2"
    session.sources[0] = Fact("new", "1")
    update = session.cross()
    assert texts(update) == ["new is 1", "changed: 1 to 2", "No longer applies: gone."]
    assert set(update.snapshot) == {"new", "changed", "gone"}
    assert session.cross() is None


@pytest.mark.parametrize("error", [UnavailableError("down"), OSError("down"), KeyError("bug")])
def test_an_unavailable_source_keeps_its_last_value_while_others_update(error):
    flaky, steady = Fact("flaky", "1", required=True), Fact("steady", "1")
    session = Boundaries(flaky, steady)
    session.cross()
    flaky.value, steady.value = error, "2"
    assert texts(session.cross()) == ["steady: 1 to 2"]
    flaky.value = "1"
    assert session.cross() is None


def test_a_required_source_holds_the_start_of_an_epoch_and_another_arrives_later():
    with pytest.raises(RulesUnavailableError, match="rules cannot be read: locked"):
        Boundaries(Fact("rules", UnavailableError("locked"), required=True)).cross()
    remote = Fact("remote", UnavailableError("fetching"))
    session = Boundaries(remote)
    assert session.cross().baseline == ()
    remote.value = "here"
    assert texts(session.cross()) == ["remote is here"]


@pytest.mark.parametrize(
    ("frame", "reason"),
    [
        (EpochInputs("/elsewhere", "Prompt.", ()), "moved"),
        (EpochInputs("/home", "Another.", ()), "prompt changed"),
        (EpochInputs("/home", "Prompt.", (ToolSpec("new", "", {}),)), "tools changed"),
    ],
)
def test_another_folder_prompt_or_tool_list_begins_a_new_epoch(frame, reason):
    session = Boundaries(Fact("a", "1"))
    session.cross()
    assert reason in session.cross(frame).reason
    assert session.cross(frame) is None


def test_a_stored_value_that_no_longer_decodes_begins_a_new_epoch():
    fact = Fact("a", "one")
    session = Boundaries(fact)
    session.cross()
    fact.value_type, fact.value = int, 1
    assert session.cross().system == "Prompt.\n\na is 1"


def test_a_rewind_returns_to_the_epoch_and_snapshot_of_that_position():
    fact = Fact("a", "1")
    session = Boundaries(fact)
    session.cross()
    fact.value = "2"
    session.cross()
    session.cross(EpochInputs("/home", "Another.", ()))
    session.add(Rewind(to=0, reason="undo"))
    assert texts(session.cross()) == ["a: 1 to 2"]


async def test_a_new_date_and_new_rules_arrive_once_in_one_message(
    harness, model, wire, project, monkeypatch
):
    write_files(project, {"AGENTS.md": "Old rule."})
    model.script("One.", "Two.", "Three.")
    await harness.run_turn()
    write_files(project, {"AGENTS.md": "New rule."})
    tomorrow = datetime.date.today() + datetime.timedelta(days=1)
    monkeypatch.setattr("keel.context.sources.date.DateSource.load", lambda self, scope: tomorrow)
    await harness.run_turn()
    await harness.run_turn()
    first, second, third = model.requests
    assert "Old rule." in first.system
    update = second.messages[-1]
    assert update.role == ("user" if wire == "chat" else "system")
    assert "New rule." in update.text and str(tomorrow) in update.text
    assert third.text.count("New rule.") == 1
    assert len(await harness.entries(ContextUpdate)) == len(await harness.entries(Epoch)) == 1


async def test_a_restart_changes_no_byte_of_the_request(open_harness, model, wire, project):
    write_files(project, {"AGENTS.md": "Root.", "pkg/AGENTS.md": "Nested.", "pkg/a": "text"})
    last = []
    for restarts in (False, True):
        harness = open_harness()
        model.script([Think("Hm."), Call("read", _id="c1", filePath="pkg/a")], "1.", "2.", "3.")
        await harness.run_turn()
        await harness.run_turn()
        if restarts:
            await harness.restart()
        await harness.run_turn()
        last.append(model.requests[-1].prompt)
    assert last[0] == last[1]


async def test_the_environment_and_open_folders_are_sent_and_updated(harness, model, project):
    other = project.with_name("other")
    other.mkdir()
    model.script("One.", "Two.", "Three.")
    await harness.run_turn()
    (project / ".git").mkdir()
    harness.keel.workspace.set_folders([project, other])
    await harness.run_turn()
    harness.keel.workspace.set_folders([project])
    await harness.run_turn()
    first, second, third = model.requests
    for fact in ("Model: anthropic/", f"folder: {project}", "Not a git repository", "Platform: "):
        assert fact in first.system
    assert f"Git repository root: {project}" in second.latest and str(other) in second.latest
    assert "Platform" not in second.latest
    assert "No other workspace folder" in third.latest
