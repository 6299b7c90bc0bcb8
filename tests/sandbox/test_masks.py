"""Which paths a command finds hidden or read-only."""

import pytest

from keel.tools.sandboxing import restrictions
from keel.tools.sandboxing.walk import Walker
from keel.workspace.watcher import Watcher
from tests.support.changes import commit, tree
from tests.support.harness import write_files

pytestmark = pytest.mark.usefixtures("sandbox_on")


@pytest.mark.parametrize("full_access", [False, True])
async def test_denies_hold_in_rebuildable_folders(run, project, settings, harness, full_access):
    reads = {"*.sqlite": "deny", "out/private/*": "deny"}
    settings(permission={"read": reads, "edit": {"vendor/lib/*": "deny"}})
    harness.keel.workspace.full_access = full_access
    script = "cat out/*.* out/*/* node_modules/a/b/c/*; echo new > vendor/lib/c"
    write_files(project, {".gitignore": "out\nvendor\nnode_modules\n", "s": script})
    write_files(project, {"out/a.sqlite": "MARK", "out/private/b": "MARK", "out/a.txt": "open"})
    write_files(project, {"vendor/lib/c": "old", "node_modules/a/b/c/d.sqlite": "MARK"})
    first = await run("sh s")
    write_files(project, {"out/new/e.sqlite": "MARK", "node_modules/a/b/c/f.sqlite": "MARK"})
    assert "open" in first
    assert "MARK" not in first + await run("sh s")
    assert (project / "vendor/lib/c").read_text() == "old"


async def test_a_build_folder_keeps_its_secrets_and_repositories(run, project):
    write_files(project, {".gitignore": "out\nvendor\nnode_modules\n", "test.key": "sample"})
    commit(project)
    write_files(project, {"out/.env": "MARK", "out/test.key": "sample", "vendor/y/a": "1"})
    write_files(project, {"node_modules/p/a.key": "packaged"})
    commit(project / "vendor/y")
    output = await run("cat out/.env out/test.key node_modules/p/a.key; rm -rf vendor")
    assert "MARK" not in output
    assert "samplepackaged" in output
    assert (project / "vendor/y/.git/HEAD").exists()


async def test_denies_outside_are_fresh_and_a_limit_is_told_once(
    run, project, settings, home, harness, monkeypatch
):
    monkeypatch.setattr(restrictions, "MAX_WALKED_IN_HOME", 1)
    settings(permission={"read": {"~/d/*.txt": "deny", "~/**/*.secret": "deny"}})
    harness.keel.workspace.full_access = True
    write_files(home, {"d/a.txt": "MARK", "d/open": "open"})
    write_files(project, {"s": "cat ~/d/*"})
    await run("sh s")
    write_files(home, {"d/b.txt": "MARK"})
    output = await run("sh s")
    assert "open" in output
    assert "MARK" not in output
    assert sum("too large to search" in str(notice) for notice in harness.notices) == 1


@pytest.mark.parametrize("is_watched", [True, False])
def test_a_walk_finds_what_is_in_a_replaced_folder(tmp_path, monkeypatch, is_watched):
    if not is_watched:
        monkeypatch.setattr(Watcher, "watch", lambda self, folder: False)
    write_files(root := tmp_path.resolve() / "tree", {"a/b/old": ""})
    walker = Walker()
    walk = walker.walk(str(root), 100)

    def new_names():
        walker.collect_changes()
        return {found.path.removeprefix(f"{root}/") for found in walk.new_entries(lambda _: True)}

    assert new_names() == {"a", "a/b", "a/b/old"}
    assert new_names() == set()
    (root / "a").rename(root / "c")
    write_files(root, {"a/b/new": ""})
    assert new_names() == {"a/b/new", "c", "c/b", "c/b/old"}
    walker.close()


async def test_a_secret_cannot_be_staged_or_moved_into_view(run, project):
    write_files(project, {".gitignore": ".env\nnode_modules\n"})
    commit(project)
    write_files(project, {".env": "MARK", "api/.env": "MARK", ".aws/config": "MARK"})
    await run("git add -f -N .env")
    await run("mkdir node_modules; mv api node_modules/; mv .aws x")
    output = await run("cat .env node_modules/api/.env x/config; ls .aws")
    assert "MARK" not in output
    assert "'.aws': Permission denied" in output


async def test_the_agents_own_secret_is_open_until_the_user_changes_it(run, project):
    write_files(project, {".gitignore": ".env.local\nout\n", ".env.example": "sample"})
    await run("cp .env.example .env.local; mkdir out; printf built > out/a.key")
    await run("printf more >> .env.local")
    assert "samplemorebuilt" in await run("cat .env.local out/a.key")
    write_files(project, {".env.local": "MARK", "out/a.key": "MARK"})
    assert "MARK" not in await run("cat .env.local out/a.key")


@pytest.mark.parametrize("ignored", ["", "*.env"])
async def test_a_secret_that_the_agent_changed_is_not_its_own(run, project, allow, ignored):
    write_files(project, {".gitignore": ignored, "a.env": "MARK", "b.env": "MARK2"})
    allow()
    await run("echo x >> a.env; mv b.env c.env", access=["full"])
    assert (project / "c.env").exists()
    assert "MARK" not in await run("cat *")


async def test_an_exception_lifts_only_its_own_rule(run, project, settings, home, allow):
    settings(permission={"edit": {"*": "deny", "*.json": "allow"}})
    write_files(project, {".vscode/tasks.json": "{}", "a.json": "{}"})
    write_files(project, {"s": "echo 1 | tee .vscode/tasks.json a.json ~/notes/a.json"})
    write_files(home, {"notes/a.json": "{}"})
    allow()
    await run("sh s", access=["read:~/notes"])
    files = project / "a.json", project / ".vscode/tasks.json", home / "notes/a.json"
    assert [file.read_text() for file in files] == ["1\n", "{}", "{}"]


async def test_the_targets_of_protected_links_are_read_only(run, project):
    write_files(project, {"scripts/hook": "old", "common/a": "old", "common/b": "old"})
    commit(project)
    (project / ".git/hooks").mkdir(exist_ok=True)
    (project / ".git/hooks/pre-commit").symlink_to("../../scripts/hook")
    (project / ".vscode/deep").mkdir(parents=True)
    (project / ".vscode/deep/a").symlink_to("../../common/a")
    (project / ".vscode/project").symlink_to("..")
    await run("printf new | tee scripts/hook common/a common/b")
    texts = [(project / name).read_text() for name in ("scripts/hook", "common/a", "common/b")]
    assert texts == ["old", "old", "new"]


@pytest.mark.parametrize("pattern", ["private/*", "private/*.txt"])
async def test_a_deny_holds_through_a_linked_folder(run, project, settings, pattern):
    settings(permission={"read": {pattern: "deny"}})
    write_files(project, {"store/a.txt": "MARK", "s": "cat private/a.txt"})
    (project / "private").symlink_to("store")
    output = await run("sh s")
    assert "Permission denied" in output
    assert "MARK" not in output


async def test_a_settings_folder_cannot_pass_for_a_virtualenv(run, project):
    await run("mkdir .vscode; cd .vscode; touch pyvenv.cfg tasks.json; echo '*' > .gitignore")
    assert not (project / ".vscode/tasks.json").exists()


async def test_a_covered_folder_stays_covered_once_ignored(run, project, harness):
    write_files(project, {"out/thesis.txt": "precious"})
    before = tree(project)
    await run("echo out > .gitignore")
    await run("rm -r out")
    await harness.session.undo()
    await harness.session.undo()
    assert tree(project) == before


async def test_full_access_does_not_show_a_read_only_file_in_a_hidden_folder(
    run, project, settings, harness
):
    settings(permission={"read": {"private/*": "deny"}, "edit": {"*.lock": "deny"}})
    harness.keel.workspace.full_access = True
    write_files(project, {"private/a.lock": "MARK", "s": "cat private/a.lock"})
    assert "Permission denied" in await run("sh s")


async def test_a_folder_that_is_restricted_whole_takes_one_mount(run, project, settings):
    settings(permission={"edit": {"gen/*": "deny", "*.pb": "deny"}})
    write_files(project, {name: "x" for n in range(5) for name in (f"gen/{n}.pb", f".aws/{n}")})
    mounts = await run("grep -o -e '/gen[^ ]*' -e '/[.]aws[^ ]*' /proc/self/mounts")
    assert (mounts.count("/gen"), mounts.count("/.aws")) == (1, 1)
