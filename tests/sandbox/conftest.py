import pytest

from tests.support.changes import bash
from tests.support.editor import Answer
from tests.support.sandbox import require_bubblewrap


@pytest.fixture
def settings(configure):
    return lambda **more: configure(**{"sandbox": {"enabled": True}} | more)


@pytest.fixture
def sandbox_on(settings, harness):
    """Switches the real sandbox on. Questions are refused unless a test says otherwise."""
    require_bubblewrap()
    settings()
    harness.editor.refuse()


@pytest.fixture
def run(run_calls):
    return lambda command, **options: run_calls(bash(command, **options))


@pytest.fixture
def questions(harness):
    return harness.editor.questions


@pytest.fixture
def allow(harness):
    def allow(label="Allow"):
        harness.editor.answer = lambda question: Answer(label)

    return allow
