"""After any mix of changes, failures, restarts and switches, the model's view is the truth.

The view is rebuilt from the text of the request alone. The scripted model checks the prefix law.
"""

import random
import re
import shutil

import pytest

from keel.conversation.entries import Epoch
from tests.support.harness import write_files
from tests.support.model import MODELS, Call, Fail, Think

FILES = ("AGENTS.md", "a/AGENTS.md", "a/b/AGENTS.md", "c/AGENTS.md")
# Models that are offered the same tools, and so can share an epoch.
ALIKE = [*(MODELS | {"responses": "openai/o3"}).values()]
RULE_MESSAGE = re.compile(
    r"Instructions from: (?P<whole>\S+)\n(?:\(For .*\)\n)?(?P<text>(?:rule\d+\n?)+)"
    r"|The instructions in (?P<changed>\S+) changed.*\n(?P<diff>(?:(?:@@.*|[-+ ]rule\d+)\n?)+)"
    r"|The instructions from (?P<gone>\S+) no longer apply"
)


def view_of(request):
    view = {}
    for match in RULE_MESSAGE.finditer(request.text):
        if match["whole"]:
            view[match["whole"]] = match["text"].split()
        elif match["changed"]:
            view[match["changed"]] = patched(view[match["changed"]], match["diff"])
        else:
            del view[match["gone"]]
    return view


def patched(lines, diff):
    result, position = [], 0
    for line in diff.splitlines():
        if line.startswith("@@"):
            start = int(re.match(r"@@ -(\d+)", line)[1]) - 1
            result, position = result + lines[position:start], start
            continue
        if line[0] != "+":
            assert lines[position] == line[1:]
            position += 1
        if line[0] != "-":
            result.append(line[1:])
    return result + lines[position:]


@pytest.mark.parametrize("seed", range(8))
async def test_the_view_ends_up_equal_to_the_sources(harness, model, project, configure, seed):
    rng, numbers = random.Random(seed), iter(range(10**6))
    configure(agent={name: {"prompt": "One epoch for all."} for name in ("build", "plan")})
    write_files(project, {name.replace("AGENTS.md", "x"): "" for name in FILES})
    readable, broken, in_scope, last_told = {}, set(), {"AGENTS.md"}, {}
    model.script("Hello.")
    await harness.run_turn()

    for _ in range(25):
        for name in rng.sample(FILES, rng.randint(0, 2)):
            path, lines = project / name, list(readable.get(name, []))
            shutil.rmtree(path) if name in broken else path.unlink(missing_ok=True)
            broken.discard(name)
            readable.pop(name, None)
            if (fate := rng.choice(["edit", "edit", "rewrite", "delete", "break"])) == "break":
                path.mkdir()
                broken.add(name)
            elif fate != "delete":
                if fate == "rewrite" or not lines:
                    lines = [f"rule{next(numbers)}" for _ in range(rng.choice([1, 60]))]
                lines[rng.randrange(len(lines))] = f"rule{next(numbers)}"
                readable[name] = lines
                path.write_text("\n".join(lines))
        if rng.random() < 0.2:
            await harness.restart()
        options = {"model": rng.choice(ALIKE), "agent": rng.choice(["build", "plan"])}
        if rng.random() < 0.15:
            model.script(Fail(403, "No."))
            await harness.run_failing_turn(**options)
        folder = rng.choice(FILES).removesuffix("AGENTS.md")
        model.script([Think("Hm."), Call("read", filePath=f"{folder}x")], "Ok.")
        await harness.run_turn(**options)

        in_scope |= {name for name in FILES if folder.startswith(name.removesuffix("AGENTS.md"))}
        truth = {name: readable[name] for name in in_scope & readable.keys()}
        last_told = truth | {name: last_told[name] for name in broken & last_told.keys()}
        assert view_of(model.requests[-1]) == last_told
    assert len(await harness.entries(Epoch)) == 1
