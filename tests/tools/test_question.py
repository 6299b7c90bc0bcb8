from keel.tools.question import QUESTION
from tests.support.editor import Answer, labels
from tests.support.tools import call, tool_context

OPTIONS = [{"label": "SQLite", "description": "One file"}, {"label": "Postgres"}]


async def ask(project, answers, count):
    context, answers = tool_context(project), iter(answers)
    context.files.editor.answer = lambda _: next(answers)
    questions = [{"question": "Which?", "options": OPTIONS}] * count
    output = await call(QUESTION, context, questions=questions)
    return output.text, context.files.editor.questions


async def test_a_choice_free_text_and_none_of_these_all_reach_the_model(project):
    answers = [Answer("Postgres"), Answer("None of these", "DuckDB"), Answer("None of these")]
    text, (first, *_) = await ask(project, answers, 3)
    assert text == "1. Postgres\n2. DuckDB\n3. None of these."
    assert (first.kind, first.session, first.detail) == (
        "question",
        "session",
        "SQLite: One file",
    )
    assert labels(first) == ("SQLite", "Postgres", "None of these")


async def test_a_dismissal_ends_the_questions_and_leaves_it_to_the_model(project):
    text, questions = await ask(project, [Answer("SQLite"), None], 3)
    assert text.startswith("1. SQLite\nNo answer from question 2 on. Decide yourself")
    assert len(questions) == 2
