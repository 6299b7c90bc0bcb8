"""Times a safe boundary at which nothing has changed: python -m benchmarks.boundary"""

import asyncio
import os
import statistics
import tempfile
import time
from pathlib import Path

from keel.agent.agents import BUILD
from keel.agent.composer import Composer
from keel.agent.service import Service
from keel.agent.step import step_for
from keel.cli.terminal import Terminal
from keel.conversation.entries import Entry, ToolResult
from keel.history.view import View

RULES = "- Keep functions short, and name them for what they do.\n" * 30


async def boundary_ms(folder: Path, skills: int, folders: int, scoped: int) -> float:
    """Every folder has rules and has been touched, so all of them are tracked."""
    files = {"AGENTS.md": RULES, ".git/HEAD": "ref: refs/heads/main\n"}
    for n in range(skills):
        files[f".claude/skills/s{n}/SKILL.md"] = f"---\ndescription: Does job {n}\n---\n{RULES}"
    for n in range(scoped):
        files[f".claude/rules/r{n}.md"] = f"---\npaths: pkg{n}/**\n---\n{RULES}"
    files |= {f"pkg{n}/AGENTS.md": RULES for n in range(folders)}
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text)
    await asyncio.sleep(0.1)  # A file that has only just changed is read again.

    service = Service(Terminal(), [folder])
    project = service.project()
    composer = Composer("benchmark", project, service.workspace)
    provider = await project.providers.get("anthropic/claude-opus-5-5")
    touched = tuple(str(folder / f"pkg{n}" / "a.py") for n in range(folders))
    branch: list[Entry] = [ToolResult("call", "done", "", touched=touched)]
    await project.registry.prepare(composer.scope(branch))
    times = []
    for _ in range(200):
        began = time.perf_counter()
        project.refresh()
        step = step_for(BUILD, provider, project, View(), service.workspace.editor)
        branch += composer.news(branch, step, composer.sample(branch, step))
        times.append(time.perf_counter() - began)
    await service.close()
    return 1000 * statistics.median(times)


def main() -> None:
    for skills, folders, scoped in ((5, 3, 1), (500, 100, 99)):
        with tempfile.TemporaryDirectory() as scratch:
            os.environ["HOME"] = scratch
            taken = asyncio.run(boundary_ms(Path(scratch, "p").resolve(), skills, folders, scoped))
        print(f"{skills} skills, {1 + folders + scoped} rule files: {taken:.2f} ms")


if __name__ == "__main__":
    main()
