from scripts.generate import generated


def test_the_schema_and_the_manual_list_the_settings_as_they_are():
    stale = [path.name for path, text in generated().items() if path.read_text("utf-8") != text]
    assert not stale, "Run: .venv/bin/python scripts/generate.py"
