"""Tracks what each running session is doing, and which requests wait for the user."""

import logging

from keel.app.events import (
    ActivityChanged,
    CompactionFinished,
    CompactionStarted,
    Event,
    EventBus,
    ReasoningDelta,
    StatusChanged,
    TextDelta,
    ToolCallFinished,
)
from keel.conversation.errors import KeelError
from keel.conversation.escaping import escape_invisible
from keel.conversation.events import (
    CommandOutput,
    Notice,
    Retrying,
    ToolCallStarted,
    TurnEnded,
    TurnStarted,
)
from keel.conversation.requests import Prompter, Response, UserRequest
from keel.conversation.text import truncate

_THINKING = "Thinking"
_OUTPUT_WIDTH = 120
_logger = logging.getLogger(__name__)


class Activity:
    def __init__(self, events: EventBus, ask: Prompter) -> None:
        self._events, self._ask = events, ask
        self.running: dict[str, str] = {}
        """For each running session, what it is doing in a few words."""
        self.endings: dict[str, TurnEnded] = {}
        """For each idle session, how its last turn ended."""
        self.open_requests: list[UserRequest] = []
        self._call_titles: dict[str, dict[str, str]] = {}
        """For each running session, the titles of its unfinished tool calls by call id."""
        events.subscribe(self._on_event)

    async def ask(self, request: UserRequest) -> Response | None:
        """Put a request to the user, and list it as open until it is answered."""
        self.open_requests.append(request)
        self._events.emit(StatusChanged(request.session))
        try:
            response = await self._ask(request)
            if not isinstance(response, Response | None):
                raise TypeError(f"`ask` returned {response!r}, and not a Response or None")
            return response
        except KeelError:
            raise
        except Exception as error:  # Otherwise the model would be told that its tool is broken.
            _logger.exception("A request could not be put to the user")
            message = f"A request was refused, because asking it failed: {error!r}"
            self._events.emit(Notice(request.session, message))
            return None
        finally:
            self.open_requests.remove(request)
            self._events.emit(StatusChanged(request.session))

    def _on_event(self, event: Event) -> None:
        if isinstance(event, TurnStarted):
            self.endings.pop(event.session, None)
            self._call_titles[event.session] = {}
        if (session := event.session) is None or session not in self._call_titles:
            return
        if isinstance(event, TurnEnded):
            self.endings[session] = event
            del self.running[session], self._call_titles[session]
            self._events.emit(ActivityChanged(session, None))
            return
        activity = _describe(event, self._call_titles[session])
        if activity and activity != self.running.get(session):
            self.running[session] = activity
            self._events.emit(ActivityChanged(session, activity))


def _describe(event: Event, call_titles: dict[str, str]) -> str | None:
    """Return the activity that an event begins, if any, and keep `call_titles` up to date."""
    match event:
        case TurnStarted() | ReasoningDelta() | CompactionFinished():
            return _THINKING
        case TextDelta():
            return "Writing"
        case CompactionStarted():
            return "Compacting"
        case Retrying():
            return f"Retry {event.attempt} after {event.seconds:.0f} s: {event.reason}"
        case ToolCallStarted():
            call_titles[event.call_id] = event.title
            return event.title
        case ToolCallFinished():
            call_titles.pop(event.call_id, None)
            return next(iter(call_titles.values()), _THINKING)
        case CommandOutput() if title := call_titles.get(event.call_id):
            last_line = truncate(event.text.rstrip().rpartition("\n")[2], _OUTPUT_WIDTH)
            return f"{title}: {escape_invisible(last_line)}" if last_line else None
    return None
