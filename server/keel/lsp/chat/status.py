"""What a client shows beside the chat: the state, the model, the cost and the todos."""

from typing import Literal

from msgspec import Struct

from keel.agent.definitions.agents import BUILD
from keel.agent.project import Project
from keel.agent.prompting.choices import Chosen
from keel.agent.prompting.intake import bare_prompt
from keel.agent.prompting.submission import Submission
from keel.agent.session import Session
from keel.conversation.errors import KeelError
from keel.conversation.escaping import visible
from keel.lsp.window import Window
from keel.providers.errors import NotConnectedError


class Problem(Struct):
    kind: Literal["key", "settings"]
    message: str


class Task(Struct):
    content: str
    status: str


class Status(Struct, omit_defaults=True, rename="camel"):
    state: Literal["idle", "working", "waiting"]
    session: str | None = None
    title: str = ""
    activity: str | None = None
    outcome: str | None = None
    others: tuple[str, ...] = ()
    agent: str = ""
    model: str = ""
    effort: str | None = None
    used: int = 0
    window: int = 0
    cost: float = 0
    cache_rate: float = 0
    usage: str = ""
    todos: tuple[Task, ...] = ()
    queued: tuple[str, ...] = ()
    steering: tuple[int, ...] = ()
    jobs: int = 0
    unasked: bool = False
    problem: Problem | None = None


async def status_of(window: Window) -> Status:
    session, running = await window.current_session(), window.activity.running
    id = session.id if session else None
    state: Literal["idle", "working"] = "working" if id in running else "idle"
    status = Status("waiting" if window.questions.open else state)
    children = {child.id for child in session.children} if session else set()
    status.others = tuple(each for each in running if each != id and each not in children)
    _add_choices(status, window.chosen, window.project_of(session), session)
    if session:
        await _add_session(status, window, session)
    return status


def _add_choices(status: Status, chosen: Chosen, project: Project, session: Session | None) -> None:
    last = session.progress.prompt if session else None
    try:
        if project.problem:
            raise project.problem
        prompt = bare_prompt(project, chosen.given_to(Submission("")), last)
        status.agent, status.model = prompt.agent, prompt.model
        status.effort = prompt.effort or project.settings.effort
    except KeelError as error:
        kind: Literal["key", "settings"] = (
            "key" if isinstance(error, NotConnectedError) else "settings"
        )
        # Past its first sentence, that one is advice for a terminal. A client has a button.
        status.problem = Problem(
            kind, "".join(str(error).partition(". ")[:2]).strip() if kind == "key" else str(error)
        )
        status.agent = chosen.agent or (last.agent if last else BUILD.name)
        status.model, status.effort = chosen.model or "", chosen.effort


async def _add_session(status: Status, window: Window, session: Session) -> None:
    id, store, spent = session.id, session.log.store, session.ledger.spent
    status.session, status.title = id, visible(store.session(id).title)
    status.activity, status.outcome = window.activity.running.get(id), window.activity.ended.get(id)
    todos = (await window.pages.contents.transcript(id)).timeline.todos
    status.todos = tuple(Task(visible(each.content), each.status) for each in todos)
    inbox = store.inbox(id)
    status.queued = tuple(each.prompt.command or each.prompt.text for each in inbox)
    status.steering = tuple(at for at, each in enumerate(inbox) if each.delivery == "steer")
    status.jobs = sum(job.running for job in session.jobs.by_id.values())
    status.unasked = await window.service.is_unasked(id)
    if not spent.input:
        return
    status.used, status.cost = session.view.tokens, spent.cost
    status.cache_rate = spent.cached / spent.input
    if not status.problem:
        status.window = session.view.window_of(await session.project.providers.model(status.model))
    words = (
        [f"{status.used / status.window:.0%} of {_short(status.window)}"] if status.window else []
    )
    words += [f"{'~' * spent.estimated}${spent.cost:.2f}{'+' * spent.unpriced}"] * (spent.cost > 0)
    status.usage = " · ".join([*words, f"{status.cache_rate:.0%} cached"])


def _short(tokens: int) -> str:
    return f"{tokens / 1e6:.3g}M" if tokens >= 999_500 else f"{tokens / 1000:.0f}k"
