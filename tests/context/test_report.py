import pytest

from keel.app.views.context_report import render_context_report
from keel.conversation.errors import KeelError
from tests.support.harness import until, write_files
from tests.support.model import Call, Hang, Think


async def test_the_report_lists_every_file_with_its_state_reason_and_size(
    harness, model, home, project
):
    write_files(home, {".config/keel/AGENTS.md": "Global."})
    write_files(project, {"AGENTS.md": "Root.", "CLAUDE.md": "Hidden.", ".cursorrules": "Theirs."})
    write_files(
        project, {f"{name}/AGENTS.md": f"Of {name}." for name in "ab"} | {"a/x": "", "bad/x": ""}
    )
    (project / "bad/AGENTS.md").mkdir()
    model.script([Call("read", filePath="a/x"), Call("read", filePath="bad/x")], "Ok.")
    await harness.run_turn()
    report = await harness.context_report()
    files = {item.label: item for item in report.items if item.path and "SKILL" not in item.path}
    assert {label: item.status for label, item in files.items()} == {
        f"{home}/.config/keel/AGENTS.md": "in the baseline",
        "AGENTS.md": "in the baseline",
        "a/AGENTS.md": "injected at step 2",
        "bad/AGENTS.md": "unavailable: it is not a regular file",
        "b/AGENTS.md": "will load on a read or change of b/**",
        "CLAUDE.md": "Shadowed by AGENTS.md: only that is read.",
        ".cursorrules": "Not used: it is another agent's. List it under `instructions`.",
    }
    sent, document = model.requests[-1].text, render_context_report(report)
    for item in report.items:
        assert item.has_it == bool(item.text and item.text in sent)
        assert item.tokens == pytest.approx(len(item.text) / 4, abs=1)
    assert all(label in document for label in files) and "Of b." in document


async def test_the_report_on_a_step_is_the_request_that_was_sent(
    harness, model, wire, project, configure
):
    write_files(project, {"AGENTS.md": "Root.", "a/AGENTS.md": "Nested.", "a/x": "text"})
    model.script([Think("Hm."), Call("read", filePath="a/x")], "One.", "Two.")
    configure(effort="low")
    await harness.run_turn()
    write_files(project, {"AGENTS.md": "Changed."})
    configure(effort="high")
    await harness.run_turn(agent="plan")
    await harness.restart()
    for number, request in enumerate(model.requests, 1):
        report = await harness.keel.inspector.report(harness.session_id, step=number)
        assert bytes(report.body) == request.raw
        assert (report.step, report.sent, report.system) == (number, True, request.system)
        document = render_context_report(report)
        texts = (p.text for message in request.messages for p in message.of("text", "result"))
        assert all(text in document for text in texts)
    assert [item.status for item in report.items if "AGENTS" in item.label] == [
        "injected at step 3",
        "injected at step 2",
    ]
    with pytest.raises(KeelError, match="taken 3"):
        await harness.keel.inspector.report(harness.session_id, step=4)


async def test_the_report_on_the_next_request_is_the_one_in_flight(harness, model, project):
    hang = Hang(["Ok."])
    model.script(hang)
    await harness.send("Go.")
    await until(hang.reached.is_set)
    report = await harness.context_report()
    assert (bytes(report.body), report.sent) == (model.requests[0].raw, False)
    assert sum(report.usage.values()) == pytest.approx(model.requests[0].tokens, rel=0.15)
    hang.release()
    await harness.wait()
