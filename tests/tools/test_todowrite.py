from keel.conversation.entries import Todo
from keel.tools.todowrite import TODOWRITE
from tests.support.tools import call, tool_context


async def test_the_list_is_handed_on_and_not_repeated_to_the_model(project):
    todos = [{"content": "Read", "status": "completed"}, {"content": "Fix", "status": "pending"}]
    output = await call(TODOWRITE, tool_context(project), todos=todos)
    assert output.todos == (Todo("Read", "completed"), Todo("Fix", "pending"))
    assert output.text == "Saved; 1 left."


async def test_an_empty_list_clears_it(project):
    assert (await call(TODOWRITE, tool_context(project), todos=[])).todos == ()
