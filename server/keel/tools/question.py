"""`question`: choices that the model puts to the user, one after another."""

from typing import Annotated

from msgspec import Meta, Struct

from keel.conversation.text import well_formed
from keel.permissions.questions import Question
from keel.tools.tool import Output, Tool, ToolContext
from keel.wording import Wording

_say = Wording("tools/question")

WAY_OUT = "None of these"


class Option(Struct):
    label: Annotated[str, Meta(min_length=1, max_length=200)]
    description: str = ""


class Query(Struct):
    question: Annotated[str, Meta(min_length=1, max_length=2000)]
    options: Annotated[list[Option], Meta(min_length=1, max_length=8)]


class Queries(Struct):
    questions: Annotated[list[Query], Meta(min_length=1, max_length=8)]


async def question(call: Queries, context: ToolContext) -> Output:
    await context.guard.use("question", "*")
    rows = []
    for number, query in enumerate(call.questions, 1):
        answer = await context.files.editor.ask(_for_user(query, context.session))
        if answer is None:
            rows.append(_say("unanswered", number=number))
            break
        chosen = "" if answer.choice == WAY_OUT else answer.choice
        said = "; ".join(filter(None, [chosen, answer.note])) or _say("none")
        rows.append(f"{number}. {said}")
    return Output("\n".join(rows))


def _for_user(query: Query, session: str) -> Question:
    labels = dict.fromkeys(well_formed(option.label) for option in query.options)
    choices = (*(label for label in labels if label != WAY_OUT), WAY_OUT)
    detail = "\n".join(f"{o.label}: {o.description}" for o in query.options if o.description)
    return Question("question", well_formed(query.question), well_formed(detail), choices, session)


QUESTION = Tool("question", Queries, question)
