"""The `question` tool: asks the user multiple-choice questions, one after another."""

from typing import Annotated

from msgspec import Meta, Struct

from keel.conversation.requests import Option, UserQuestion
from keel.prompt_files import PromptFile
from keel.tools.tool import Action, Tool, ToolContext, ToolOutcome

_prompt = PromptFile("tools/question")

_NONE_OF_THESE = Option(id="reject", label="None of these", kind="reject")


class Choice(Struct):
    label: Annotated[str, Meta(min_length=1, max_length=200)]
    description: str = ""


class Query(Struct):
    question: Annotated[str, Meta(min_length=1, max_length=2000)]
    options: Annotated[list[Choice], Meta(min_length=1, max_length=8)]


class Queries(Struct):
    questions: Annotated[list[Query], Meta(min_length=1, max_length=8)]


async def question(call: Queries, context: ToolContext) -> Action:
    await context.guard.authorize_by_default("question", "*")

    async def run() -> ToolOutcome:
        rows = []
        for number, query in enumerate(call.questions, 1):
            request = _to_user_question(query, context.session)
            answer = await context.guard.ask(request)
            if answer is None:
                rows.append(_prompt("unanswered", number=number))
                break
            option = request.chosen(answer)
            chosen = option.label if option.kind == "answer" else ""
            reply = "; ".join(filter(None, [chosen, answer.note])) or _prompt("none")
            rows.append(f"{number}. {reply}")
        return ToolOutcome("\n".join(rows))

    return run


def _to_user_question(query: Query, session: str) -> UserQuestion:
    labels = dict.fromkeys(option.label for option in query.options)
    labels.pop(_NONE_OF_THESE.label, None)
    options = [Option(id=str(n), label=label, kind="answer") for n, label in enumerate(labels, 1)]
    described = [choice for choice in query.options if choice.description]
    detail = "\n".join(f"{choice.label}: {choice.description}" for choice in described)
    return UserQuestion(
        session=session,
        title=query.question,
        detail=detail,
        options=(*options, _NONE_OF_THESE),
    )


QUESTION = Tool("question", Queries, question)
