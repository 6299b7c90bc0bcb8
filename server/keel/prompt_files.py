"""Loads the sentences that a model reads from the Markdown files in prompts/."""

import re
from functools import cached_property
from pathlib import Path
from string import Template

_PACKAGED = Path(__file__).with_name("prompts")
# A wheel carries the folder inside the package; a checkout has it at the top.
PROMPTS_FOLDER = _PACKAGED if _PACKAGED.is_dir() else Path(__file__).parents[2] / "prompts"


class PromptFile:
    """One file of prompts/: texts under `# name` headings, with `$name` placeholders."""

    def __init__(self, file: str) -> None:
        self._path = PROMPTS_FOLDER / f"{file}.md"

    def __call__(self, section: str, /, **values: object) -> str:
        return self.sections[section].substitute(values)

    @cached_property
    def sections(self) -> dict[str, Template]:
        _, *pieces = re.split(r"^# (\S+)\n", self._path.read_text("utf-8"), flags=re.MULTILINE)
        names, texts = pieces[::2], pieces[1::2]
        return {name: Template(text.strip()) for name, text in zip(names, texts, strict=True)}
