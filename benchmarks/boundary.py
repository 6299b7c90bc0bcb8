"""A safe boundary at which nothing has changed."""

import asyncio
import statistics
import time
from pathlib import Path

from benchmarks.site import RULES, Site, lay_out
from benchmarks.timing import Rows, ms
from keel.agent.definitions.agents import BUILD
from keel.agent.project import Project
from keel.agent.steps.request_builder import RequestBuilder
from keel.agent.steps.step import build_step
from keel.api import Keel
from keel.conversation.entries import Entry, ToolResult
from keel.history.visible import VisibleHistory
from keel.providers.keys import KeyStore


async def _seconds(folder: Path, skills: int, folders: int, scoped: int) -> float:
    """Every folder has rules and has been touched, so all of them are tracked."""
    files = {"AGENTS.md": RULES, ".git/HEAD": "ref: refs/heads/main\n"}
    for n in range(skills):
        files[f".claude/skills/s{n}/SKILL.md"] = f"---\ndescription: Does job {n}\n---\n{RULES}"
    for n in range(scoped):
        files[f".claude/rules/r{n}.md"] = f"---\npaths: pkg{n}/**\n---\n{RULES}"
    files |= {f"pkg{n}/AGENTS.md": RULES for n in range(folders)}
    lay_out(folder, files)
    await asyncio.sleep(0.1)  # A file that has only just changed is read again.

    workspace, project = Keel(folder).workspace, Project(folder, None, KeyStore())
    project.refresh()
    composer = RequestBuilder("benchmark", project, workspace)
    provider = await project.providers.get("anthropic/claude-opus-5-5")
    touched = tuple(str(folder / f"pkg{n}" / "a.py") for n in range(folders))
    branch: list[Entry] = [ToolResult("call", "done", "", touched=touched)]
    await project.registry.prepare(composer.scope(branch))
    times = []
    for _ in range(200):
        began = time.perf_counter()
        project.refresh()
        step = build_step(BUILD, provider, project, VisibleHistory(), workspace.editor)
        branch += composer.pending_updates(branch, step, composer.sample(branch, step))
        times.append(time.perf_counter() - began)
    await project.close()
    return statistics.median(times)


def boundary(site: Site) -> Rows:
    for skills, folders, scoped in ((5, 3, 1), (500, 100, 99)):
        taken = asyncio.run(
            _seconds(site.folder.with_name(f"skills{skills}"), skills, folders, scoped)
        )
        yield (
            f"An unchanged boundary: {skills} skills, {1 + folders + scoped} rule files",
            ms(taken),
        )
