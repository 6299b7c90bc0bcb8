"""Has Keel fix the bug in a copy of examples/shop. Start it with `python3 scripts/dev.py demo`."""

import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

from keel.providers.presets import KEY_VARIABLES
from tests.support.model import Call, RecordedRequest, ScriptedModel

PROMPT = "Discounts come out wrong. Find the bug, fix it and run the tests."


def main() -> int:
    shop = Path(tempfile.mkdtemp(prefix="keel-demo-")) / "shop"
    shutil.copytree(Path(__file__).parent / "shop", shop)
    keys = sorted(name for name in KEY_VARIABLES if name.endswith("_API_KEY"))
    variable = next((name for name in ("KEEL_MODEL", *keys) if os.environ.get(name)), None)
    if variable:
        print(f"{variable} is set, so this run uses a real model.")
        status = keel_run(shop)
    else:
        print("No API key is set, so a scripted model stands in. Everything else is real.")
        print("For a real model, set ANTHROPIC_API_KEY, OPENAI_API_KEY or KEEL_MODEL.")
        status = scripted_run(shop)
    print(f"\nThe copy that Keel worked on is in {shop}")
    return status


def scripted_run(shop: Path) -> int:
    fix = Call(
        "edit",
        filePath="pricing/basket.py",
        oldString="cents - percent_off",
        newString="cents * (100 - percent_off) // 100",
    )
    with ScriptedModel() as model, tempfile.TemporaryDirectory() as scratch:
        model.script(
            ["I'll look for the discount code.", Call("grep", pattern="def discounted")],
            Call("read", filePath="pricing/basket.py"),
            ["It takes off cents, not a percentage. This folder's rules forbid floats.", fix],
            Call("bash", command="python3 -m unittest"),
            conclusion,
        )
        # The user's own settings and sessions stay out of it.
        folders = {f"XDG_{kind}_HOME": f"{scratch}/{kind}" for kind in ("CONFIG", "DATA", "CACHE")}
        status = keel_run(shop, "--yes", **model.environment(), **folders)
    if status == 0:
        model.verify()
    return status


def conclusion(request: RecordedRequest) -> str:
    if "OK" in request.results[0].splitlines():
        return "`discounted` now takes off a percentage, in whole cents. The tests pass."
    return f"The tests did not pass:\n{request.results[0]}"


def keel_run(folder: Path, *options: str, **variables: str) -> int:
    print("\n$ keel run", *options, f'"{PROMPT}"\n', flush=True)
    command = [sys.executable, "-m", "keel", "run", *options, PROMPT]
    return subprocess.call(command, cwd=folder, env=os.environ | variables)


if __name__ == "__main__":
    sys.exit(main())
