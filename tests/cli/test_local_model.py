"""Opt-in: set KEEL_TEST_LLAMA_URL to a llama.cpp server whose chat template has tool calls."""

import json
import os
import subprocess
import sys

import pytest

from keel.locations import config_folder
from tests.support.harness import write_files
from tests.support.model import WIRES

URL = os.environ.get("KEEL_TEST_LLAMA_URL")

# A small model gets lost among six tools and a long prompt, and this is a test of the wire.
KEEL_WITH_ONE_TOOL = """
from keel.tools.registry import TOOLS
from keel.__main__ import main
for name in set(TOOLS) - {"read"}:
    del TOOLS[name]
main()
"""


@pytest.mark.skipif(not URL, reason="KEEL_TEST_LLAMA_URL is not set")
@pytest.mark.timeout(600)
@pytest.mark.parametrize("wire", WIRES)
def test_a_real_server_gives_a_tool_call_and_an_answer(project, wire):
    provider = {
        "wire": wire,
        "options": {"baseURL": URL if wire == "messages" else f"{URL}/v1"},
        "models": {"small": {"limit": {"output": 150}, "options": {"temperature": 0}}},
    }
    agent = {"build": {"prompt": "You are a helpful assistant."}}
    settings = {"provider": {"llamacpp": provider}, "agent": agent}
    write_files(config_folder(), {"keel.json": json.dumps(settings)})
    write_files(project, {"src/main.py": "print('ahoy')\n"})
    prompt = 'Make a tool call: read, with filePath "src/main.py". Use the <tool_call> format.'
    arguments = ["run", "--json", "--model", "llamacpp/small", prompt]
    command = [sys.executable, "-c", KEEL_WITH_ONE_TOOL, *arguments]
    done = subprocess.run(command, cwd=project, capture_output=True, text=True, check=True)
    events = [json.loads(line) for line in done.stdout.splitlines()]
    entries = [event["entry"] for event in events if event["event"] == "Logged"]
    results = [entry["text"] for entry in entries if entry["type"] == "tool-result"]
    assert "1: print('ahoy')" in results, str(entries[2:])
    assert entries[-1]["parts"][-1]["text"].strip()
    assert not entries[-1]["finish"]["usage"].get("estimated")
