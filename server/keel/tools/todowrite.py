"""The `todowrite` tool: replaces the model's list of what is left to do."""

from typing import Annotated

from msgspec import Meta, Struct

from keel.conversation.entries import Todo
from keel.prompt_files import PromptFile
from keel.tools.tool import Action, Tool, ToolContext, ToolOutcome, ready

_prompt = PromptFile("tools/todowrite")


class TodoWrite(Struct):
    todos: Annotated[tuple[Todo, ...], Meta(max_length=100)]


async def todowrite(call: TodoWrite, context: ToolContext) -> Action:
    await context.guard.authorize_by_default("todowrite", "*")
    left = sum(todo.status in ("pending", "in_progress") for todo in call.todos)
    return ready(ToolOutcome(_prompt("saved", left=left), todos=call.todos))


TODOWRITE = Tool("todowrite", TodoWrite, todowrite, kind="think")
