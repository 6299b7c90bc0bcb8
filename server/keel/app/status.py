"""What a front end shows beside the chat: the state, the model, the cost and the todo list."""

from typing import Literal

from msgspec import Struct

from keel.agent.definitions.agents import BUILD
from keel.agent.project import Project
from keel.agent.prompting.prompt_builder import build_base_prompt
from keel.agent.prompting.submission import Submission
from keel.agent.runtime import Runtime
from keel.agent.session_state import SessionState
from keel.app.activity import Activity
from keel.app.session import Session, with_choices
from keel.conversation.entries import Prompt
from keel.conversation.errors import KeelError
from keel.conversation.escaping import escape_invisible
from keel.conversation.events import Outcome
from keel.providers.errors import NotConnectedError
from keel.store.store import Choices
from keel.tools.sandboxing.availability import known_sandbox_state


class StatusProblem(Struct):
    """Why no prompt can run."""

    kind: Literal["key", "settings"]
    message: str


class StatusTodo(Struct):
    content: str
    status: Literal["pending", "in_progress", "completed", "cancelled"]


class Status(Struct, omit_defaults=True, rename="camel"):
    """This is also the `keel/status` notification, so its field names are public."""

    state: Literal["idle", "working", "waiting"]
    session: str | None = None
    title: str = ""
    activity: str | None = None
    outcome: Outcome | None = None
    """How the last turn ended."""
    can_retry: bool = False
    others: tuple[str, ...] = ()
    """The other sessions that are running, such as inline edits."""
    agent: str = ""
    model: str = ""
    effort: str | None = None
    used: int = 0
    """The tokens in the last request and reply."""
    window: int = 0
    cost: float = 0
    cache_rate: float = 0
    usage: str = ""
    """The tokens, cost and cache rate in words."""
    todos: tuple[StatusTodo, ...] = ()
    queued: tuple[str, ...] = ()
    queued_ids: tuple[int, ...] = ()
    steering: tuple[int, ...] = ()
    """The indexes in `queued` of the prompts that will join the running turn."""
    jobs: int = 0
    unasked: bool = False
    """Commands are auto-approved. In a sandbox, that grants them hosts and ports."""
    sandbox: Literal["on", "off", "unavailable"] | None = None
    """Whether commands run in a sandbox. It is left out until that is known."""
    sandbox_problem: str = ""
    """Why the sandbox is unavailable, and the fix."""
    problem: StatusProblem | None = None


async def read_status(session: Session | None, runtime: Runtime, activity: Activity) -> Status:
    """With no session, the status says what a new one would use."""
    status = Status("working" if session and session.is_running else "idle")
    if activity.open_requests:
        status.state = "waiting"
    if session is None:
        status.others = tuple(activity.running)
        _add_choices(status, runtime.project(), Choices(), None)
        _add_sandbox(status, runtime, runtime.project())
        return status

    state, info, queued = await session.state(), await session.info(), await session.queued()
    own_ids = {session.id, *(child.id for child in state.children)}
    status.others = tuple(id for id in activity.running if id not in own_ids)
    state.project.refresh()
    _add_choices(status, state.project, info.choices, state.turn_state.prompt)
    _add_sandbox(status, runtime, state.project)
    status.session, status.title = session.id, escape_invisible(info.title)
    status.activity = activity.running.get(session.id)
    status.outcome = ended.outcome if (ended := activity.endings.get(session.id)) else None
    status.can_retry = await session.can_retry()
    todos = (await session.transcript()).timeline.todos
    status.todos = tuple(StatusTodo(escape_invisible(todo.content), todo.status) for todo in todos)
    status.queued = tuple(prompt.text for prompt in queued)
    status.queued_ids = tuple(prompt.id for prompt in queued)
    status.steering = tuple(index for index, prompt in enumerate(queued) if prompt.is_steering)
    status.jobs = sum(job.running for job in await session.jobs())
    status.unasked = await session.auto_approves()
    if state.ledger.spent.input:
        await _add_usage(status, state)
    return status


def _add_choices(status: Status, project: Project, choices: Choices, last: Prompt | None) -> None:
    status.agent = choices.agent or (last.agent if last else BUILD.name)
    status.model, status.effort = choices.model or "", choices.effort
    try:
        if project.problem:
            raise project.problem
        prompt = build_base_prompt(project, with_choices(Submission(""), choices), last)
    except NotConnectedError as error:
        # The advice is left out, since a front end with a status has a button to connect.
        status.problem = StatusProblem("key", error.cause)
    except KeelError as error:
        status.problem = StatusProblem("settings", str(error))
    else:
        status.agent, status.model = prompt.agent, prompt.model
        status.effort = prompt.effort or project.settings.effort


def _add_sandbox(status: Status, runtime: Runtime, project: Project) -> None:
    if sandbox := known_sandbox_state(runtime.workspace, project.settings, project.folder):
        status.sandbox, status.sandbox_problem = sandbox.kind, sandbox.problem


async def _add_usage(status: Status, state: SessionState) -> None:
    spent = state.ledger.spent
    status.used, status.cost = state.history.tokens, spent.cost
    status.cache_rate = spent.cached / spent.input
    parts = []
    if not status.problem:
        status.window = state.history.context_window(
            await state.project.providers.model(status.model)
        )
        parts.append(f"{status.used / status.window:.0%} of {_abbreviate(status.window)}")
    if spent.cost > 0:
        about, at_least = "~" if spent.estimated else "", "+" if spent.unpriced else ""
        parts.append(f"{about}${spent.cost:.2f}{at_least}")
    status.usage = " · ".join([*parts, f"{status.cache_rate:.0%} cached"])


def _abbreviate(tokens: int) -> str:
    return f"{tokens / 1e6:.3g}M" if tokens >= 999_500 else f"{tokens / 1000:.0f}k"
