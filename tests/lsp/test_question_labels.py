from tests.support.model import Call


async def test_a_label_reveals_hidden_characters_and_still_answers(model, start):
    options = [{"label": "Keep\u200b it"}, {"label": "Keep it"}]
    model.script(Call("question", questions=[{"question": "Which?", "options": options}]), "Ok.")
    editor = await start()
    editor.answers.append("Keep<U+200B> it")
    await editor.prompt()
    assert editor.questions[0].actions[0].title == "Keep<U+200B> it"
    assert model.requests[-1].results == ["1. Keep\u200b it"]
