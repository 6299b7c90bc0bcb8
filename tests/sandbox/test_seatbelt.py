"""The profile for macOS. These tests check its text, and do not run Seatbelt."""

import re
from pathlib import Path

from keel.execution.executor import ProcessResult, ProcessSpec
from keel.execution.sandbox.backend import Callbacks
from keel.execution.sandbox.policy import SandboxPolicy
from keel.execution.sandbox.seatbelt import Seatbelt, sandbox_command

PRIVATE, WORK = Path("/Users/me/data/private"), Path("/Users/me/work")


def rules(proxy_port=None, **policy):
    """Return the profile's lines, with each parameter replaced by its value."""
    _, _, profile, *definitions, _ = sandbox_command(SandboxPolicy(PRIVATE, **policy), proxy_port)
    values = dict(word.removeprefix("-D").split("=", 1) for word in definitions)
    assert profile.count("(") == profile.count(")")
    return re.sub(r'\(param "(\w+)"\)', lambda match: values[match[1]], profile).splitlines()


def test_paths_stay_out_of_the_profile():
    odd = Path('/odd")) (allow default) ;')
    policy = SandboxPolicy(odd, (odd / "a",), (odd / "b",), (odd / "c",), (odd / "d",))
    command = sandbox_command(policy, 4000)
    assert "odd" not in command[2]
    assert any(word.endswith(f"={odd}/c") for word in command[3:])


def test_deeper_paths_come_later():
    lines = rules(hidden=(WORK / ".git/a",), readable=(WORK / ".git",), writable=(WORK,))
    expected = [
        "(deny default)",
        "(deny file-read-data file-read-xattr (subpath /Users))",
        f"(allow file-write* (subpath {WORK}))",
        f"(deny file-write* (subpath {WORK}/.git))",
        f"(deny file-read-data file-read-xattr (subpath {WORK}/.git/a))",
        f"(deny file-write-unlink (literal {WORK}))",
    ]
    assert [line for line in lines if line in expected] == expected


def test_loopback_needs_a_grant_but_the_proxy_does_not():
    proxy = '(allow network-outbound (remote ip "localhost:4000"))'
    assert [line for line in rules(4000) if " ip " in line] == [proxy]
    assert '(allow network-outbound (remote ip "localhost:*"))' in rules(4000, ports=(5432,))


def test_full_access_denies_only_what_is_listed():
    lines = rules(hidden=(Path("/secret"),), is_open=True)
    assert lines[1] == "(allow default)"
    assert [line for line in lines if "subpath" in line] == [
        "(deny file-read-data file-read-xattr (subpath /secret))",
        "(deny file-write* (subpath /secret))",
    ]


async def test_variables_point_to_the_private_folder_and_the_proxy(project, tmp_path):
    class RecordingExecutor:
        async def run(self, spec, on_output):
            self.spec = spec
            return ProcessResult(0, left_jobs=False)

    executor, private = RecordingExecutor(), tmp_path / "private"
    spec = ProcessSpec(["make"], project, {"TOKEN": "hunter2"})
    await Seatbelt(executor).run(spec, SandboxPolicy(private), Callbacks(print, print, print))
    words = executor.spec.arguments
    port = re.search(r"localhost:(\d+)", words[2])[1]
    assert {f"TMPDIR={private}/tmp", f"HTTPS_PROXY=http://127.0.0.1:{port}"} <= set(words)
    assert (private / "tmp").is_dir() and words[-1] == "make"
    assert executor.spec.environment == spec.environment and "hunter2" not in str(words)
