"""Every sentence that the source asks for is in prompts/, with the placeholders it is given."""

import ast
from pathlib import Path

import keel
from keel.prompt_files import PROMPTS_FOLDER, PromptFile

# These are looked up by names that are only known when Keel runs.
LOOKED_UP = ("description", "parameter.", "family.")
# The source passes these names in a variable.
CHOSEN = [
    ("outside_changes", "diff", {"path", "diff"}),
    ("outside_changes", "command-diff", {"path", "diff"}),
    ("outside_changes", "named", {"paths"}),
    ("outside_changes", "command-named", {"paths"}),
    ("outside_changes", "switched", {"paths"}),
    ("reminders", "undone", {"paths"}),
    ("reminders", "redone", {"paths"}),
]


def uses():
    for path in Path(keel.__file__).parent.rglob("*.py"):
        tree = ast.parse(path.read_text("utf-8"))
        files = {
            node.targets[0].id: node.value.args[0].value
            for node in tree.body
            if isinstance(node, ast.Assign) and ast.unparse(node.value).startswith("PromptFile('")
        }
        for node in ast.walk(tree):
            is_use = isinstance(node, ast.Call) and getattr(node.func, "id", None) in files
            if is_use and isinstance(node.args[0], ast.Constant):
                yield files[node.func.id], node.args[0].value, {k.arg for k in node.keywords}


def test_the_source_and_the_prompts_agree():
    written = {
        (file, name): set(template.get_identifiers())
        for path in PROMPTS_FOLDER.rglob("*.md")
        if (file := path.relative_to(PROMPTS_FOLDER).with_suffix("").as_posix())
        for name, template in PromptFile(file).sections.items()
        if not name.startswith(LOOKED_UP)
    }
    used = [*uses(), *CHOSEN]
    assert [use for use in used if written.get(use[:2]) != use[2]] == []
    assert set(written) - {use[:2] for use in used} == set()
