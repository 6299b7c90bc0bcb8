from tests.support.harness import write_files


async def test_a_file_that_may_not_be_read_is_not_imported(harness, model, configure, project):
    configure(permission={"read": {"private/*": "deny"}})
    files = {"private/a.md": "Salaries.", "open.md": "Use tabs."}
    write_files(project, files | {"AGENTS.md": "See @private/a.md, @link.md and @open.md."})
    (project / "link.md").symlink_to("private/a.md")
    model.script("Done.")
    await harness.run_turn()
    assert "Use tabs." in model.requests[0].system and "Salaries." not in model.requests[0].system
    assert "a rule denies reading it" in harness.notices[0]
