import time

import pytest

from tests.support.harness import write_files


@pytest.fixture
def clock(monkeypatch):
    """Return a function that advances the clock for the provider's cache and for Keel."""
    real, skipped = time.time, [0.0]
    monkeypatch.setattr(time, "time", lambda: real() + skipped[0])

    def wait(seconds):
        skipped[0] += seconds

    return wait


@pytest.fixture
def set_context_window(model, configure):
    """Gives each of the scripted models a window of this size."""

    def set_context_window(tokens, **settings):
        limit = {"limit": {"context": tokens}}
        provider = {
            "anthropic": {"models": {"claude-opus-5-5": limit}},
            "openai": {"models": {"gpt-6.2-sol": limit}},
            "local": model.settings["provider"]["local"] | {"models": {"scripted": limit}},
        }
        configure(provider=provider, **settings)

    return set_context_window


@pytest.fixture
def big_file(project):
    """Return a function that writes a unique file of about `tokens` tokens and gives its name."""
    count = iter(range(10**6))

    def big_file(tokens):
        name = f"file{next(count)}"
        write_files(project, {name: "".join(f"{name:.<90}{n:04}\n" for n in range(tokens // 25))})
        return name

    return big_file
