import tomllib
from pathlib import Path

from tests.support.harness import write_files

EXAMPLE = Path(__file__).parents[2] / "examples" / "ticket_source"


def install(site, monkeypatch, more=""):
    """Lays out the example's metadata as an installer would."""
    groups = tomllib.loads((EXAMPLE / "pyproject.toml").read_text())["project"]["entry-points"]
    [(group, points)] = groups.items()
    lines = "".join(f"{name} = {value}\n" for name, value in points.items())
    metadata = {"METADATA": "Name: example\n", "entry_points.txt": f"[{group}]\n{lines}{more}"}
    write_files(site / "example-1.0.dist-info", metadata)
    monkeypatch.syspath_prepend(site)
    monkeypatch.syspath_prepend(EXAMPLE)


async def test_another_package_adds_a_source(harness, model, project, tmp_path, monkeypatch):
    install(tmp_path / "site", monkeypatch, more="broken = no_such_module:Source\n")
    model.default_reply = "Ok."
    for ticket in ("7", "8", "not a number"):
        write_files(project, {"TICKET": ticket})
        await harness.run_turn()
    first, second, third = model.requests
    assert "working on ticket 7." in first.system
    assert second.messages[-1].role == "user"
    assert "from ticket 7 to ticket 8." in second.latest
    assert third.latest == "Go on."
    assert "no_such_module" in harness.notices[0]
    assert "Current ticket is unavailable" in harness.notices[1]
