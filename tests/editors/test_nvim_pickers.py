from tests.support.model import MODELS, Call
from tests.support.nvim import Neovim


def test_sessions_are_found_renamed_forked_deleted_and_resumed(nvim, model, project):
    model.script("About pears.", "About plums.", "Explained.", "Still pears.")
    (project / "a.py").write_text("x = 1\n")
    nvim.open("a.py")
    nvim.command("Keel resume")
    nvim.wait_for_notice("no session yet")
    nvim.command("Keel prompt First.")
    nvim.finished("About pears.")
    nvim.command("Keel new")
    nvim.until("not showing('About pears.')")
    nvim.command("Keel prompt Second.")
    nvim.finished("About plums.")

    nvim.will_pick("First.", "Rename", typed="Fruit")
    nvim.command("Keel sessions")
    nvim.wait_for_notice("has renamed")
    nvim.will_pick("Second. (current)", "Delete", "Yes")
    nvim.command("Keel sessions")
    nvim.wait_for_notice("has deleted")
    nvim.will_pick()
    nvim.command("Keel resume")
    assert [label.split("  ")[1] for label in nvim.until("offered")] == ["Fruit"]
    nvim.command("Keel sessions plums")
    nvim.wait_for_notice("No session matches")
    nvim.will_pick("Fruit", "Open")
    nvim.command("Keel sessions pears")
    nvim.wait_for_text("About pears.")
    original = nvim.until("status().session")
    nvim.command("Keel fork")
    fork = nvim.until(f"status().session ~= '{original}' and status().session")
    nvim.command("Keel explain")  # Its session is newer, but is not the one to resume.
    nvim.finished("Explained.")

    with Neovim(project) as later:
        later.command("Keel resume")
        later.wait_for_text("About pears.")
        later.command("Keel prompt And?")
        later.finished("Still pears.")
        assert later.lua("return status().session") == fork
    assert "About pears." in model.requests[-1].text


def test_model_effort_agent_jobs_and_notes_are_picked(nvim, model):
    model.script(
        Call("bash", command="echo serving; sleep 600", background=True),
        Call("memory", action="write", name="ports", content="It serves on 8000."),
        "Started.",
        "Planned.",
    )
    settings = "{ permission = { bash = 'allow', memory = 'allow' } }"
    nvim.lua(f"require('keel').setup({{ settings = {settings} }})")
    nvim.command("Keel prompt Serve.")
    nvim.finished("Started.")
    nvim.will_pick("sleep 600", "Open its log")
    nvim.command("Keel jobs")
    nvim.until("text_of(0) == 'serving'")
    nvim.will_pick("sleep 600", "Stop it")
    nvim.command("Keel jobs")
    nvim.wait_for_notice("has stopped the job")
    nvim.will_pick("ports")
    nvim.command("Keel memory")
    nvim.until("text_of(0):find('It serves on 8000.')")

    assert nvim.lua("return vim.fn.getcompletion('Keel agent p', 'cmdline')") == ["plan"]
    nvim.will_pick("plan")
    nvim.command("Keel agent")
    nvim.until("status().agent == 'plan'")
    nvim.will_pick("Another", typed=MODELS["responses"])
    nvim.command("Keel model")
    nvim.until(f"status().model == '{MODELS['responses']}'")
    nvim.command("Keel effort low")
    nvim.until("status().effort == 'low'")
    nvim.command("Keel prompt Plan.")
    nvim.finished("Planned.")
    assert model.requests[-1].body["reasoning"]["effort"] == "low"


def test_connecting_takes_a_key_unseen_or_a_local_model(nvim, model):
    key = nvim.lua("return vim.env.ANTHROPIC_API_KEY")
    nvim.lua("vim.env.ANTHROPIC_API_KEY, vim.env.OPENAI_API_KEY = nil, nil")
    nvim.lua("vim.env.PYTHON_KEYRING_BACKEND = 'keyring.backends.fail.Keyring'")
    nvim.command("Keel chat")
    nvim.until("status().problem")
    nvim.command("checkhealth keel")
    assert ":Keel connect" in nvim.wait_for_text("ERROR")
    nvim.command("close")

    nvim.will_pick("anthropic")
    nvim.lua("local key = ... vim.fn.inputsecret = function() return key end", key)
    nvim.command("Keel connect")
    nvim.wait_for_notice("The key holds until Keel ends")
    model.script("Connected.")
    nvim.command("Keel prompt Hello.")
    nvim.finished("Connected.")
    assert key not in " ".join(nvim.lua("return notices"))
    nvim.command("checkhealth keel")
    assert "ERROR" not in nvim.wait_for_text("OK Model: anthropic/")

    address = model.environment()["OPENAI_BASE_URL"]
    settings = {"provider": {"llamacpp": {"options": {"baseURL": address}}}}
    nvim.lua("require('keel').setup({ settings = ... })", settings)
    nvim.command("Keel restart")
    nvim.will_pick("llamacpp", typed="small")
    nvim.command("Keel connect")
    nvim.until("status().model == 'llamacpp/small'")
