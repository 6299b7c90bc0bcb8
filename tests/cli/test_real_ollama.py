"""Opt-in: set KEEL_TEST_OLLAMA_URL to an Ollama server, and KEEL_TEST_OLLAMA_MODEL to its model.

The model must be able to call tools, and be trained for at least 8,192 tokens.
"""

import json
import os
import subprocess
import sys
import time

import httpx2
import pytest

from keel.locations import config_folder
from tests.support.harness import write_files

URL = os.environ.get("KEEL_TEST_OLLAMA_URL")
MODEL = os.environ.get("KEEL_TEST_OLLAMA_MODEL")
RULE = "- Rule {0}: keep the module for area {0} small, and write a test for each change to it.\n"

pytestmark = pytest.mark.skipif(not (URL and MODEL), reason="KEEL_TEST_OLLAMA_URL is not set")


def loaded_windows():
    running = httpx2.get(f"{URL}/api/ps", trust_env=False).json()["models"]
    return [it["context_length"] for it in running if it["name"] in (MODEL, f"{MODEL}:latest")]


def keel(project, *arguments):
    command = [sys.executable, "-m", "keel", *arguments]
    done = subprocess.run(command, cwd=project, stdin=subprocess.DEVNULL, capture_output=True)
    assert done.returncode == 0, done
    return done.stdout.decode()


@pytest.mark.timeout(900)
def test_a_cold_model_answers_with_long_rules(project):
    httpx2.post(f"{URL}/api/generate", json={"model": MODEL, "keep_alive": 0}, trust_env=False)
    while loaded_windows():  # Ollama unloads in the background, and has no event for it.
        time.sleep(0.1)
    provider = {"options": {"baseURL": f"{URL}/v1"}, "models": {MODEL: {"options": {"seed": 1}}}}
    settings = {"provider": {"ollama": provider}, "model": f"ollama/{MODEL}", "effort": "low"}
    write_files(config_folder(), {"keel.json": json.dumps(settings)})
    write_files(project, {"AGENTS.md": "".join(map(RULE.format, range(160)))})

    lines = keel(project, "run", "--json", "What is the capital of France?").splitlines()
    logged = [event["entry"] for event in map(json.loads, lines) if event["event"] == "Logged"]
    reply = [entry for entry in logged if entry["type"] == "reply"][-1]
    usage = reply["finish"]["usage"]
    [harness] = loaded_windows()
    assert reply["parts"][-1]["text"].strip()
    # More than Ollama's smallest default was read, so nothing was cut.
    assert 4096 < usage["fresh"] + usage.get("cache_read", 0) < harness
    assert not usage.get("estimated")
    assert f"{harness:,}" in keel(project, "context")
