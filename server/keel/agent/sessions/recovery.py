"""What the user is offered when a turn was cut short, or another window runs the session."""

from keel.agent.prompting.readiness import get_ready
from keel.agent.prompting.submission import Submission
from keel.agent.service import Service
from keel.conversation.events import Notice
from keel.conversation.requests import SessionRequest, confirm, yes_or_no
from keel.store.log import SessionBusyError


async def cut_short(service: Service, id: str | None) -> str | None:
    """The session, by default the folder's last, if its turn was cut short and nobody runs it."""
    store = await service.store()
    for info in [store.session(id)] if id else await service.sessions(limit=1):
        if info.in_turn and await (await service.turns(info.id)).was_cut_short():
            return info.id
    return None


async def offer_to_continue(service: Service, id: str) -> bool | None:
    """The user's answer; None if there was none, so that the offer stands."""
    store = await service.store()
    detail = store.session(id).title
    if waiting := len(store.inbox(id)):
        detail += f" (prompts not yet sent: {waiting})"
    title = "Keel was stopped in the middle of a turn. Continue it?"
    options = yes_or_no("Continue", "Leave it")
    request = SessionRequest(session=id, title=title, detail=detail, options=options)
    response = await service.workspace.ask(request)
    return request.chosen(response).kind != "reject" if response else None


async def settle(service: Service, id: str, go_on: bool) -> None:
    """Continues a turn that was cut short, or ends it as a cancel would have."""
    turns = await service.turns(id)
    if go_on:
        await get_ready(turns.session, None)
    if not await turns.settle(go_on) and go_on:
        turns.session.emit(Notice(id, "That turn has been dealt with in the meantime."))


async def prompt_or_fork(service: Service, id: str, submission: Submission) -> str:
    """Returns the session that took the prompt."""
    log = (await service.session(id)).log
    if log.is_held_elsewhere():
        title = "Another window runs this session. Send the prompt to a fork?"
        detail = "The fork has the conversation so far, and works on the same files."
        options = yes_or_no("Fork", "Cancel")
        request = SessionRequest(session=id, title=title, detail=detail, options=options)
        if not await confirm(service.workspace.ask, request):
            raise SessionBusyError
        id = await service.library.fork(id)
    await service.prompt(id, submission)
    return id
