"""The scripted model: it checks each request, and answers with the next reply of its script."""

import copy
import itertools
import json
import math
import threading
import traceback
from collections import deque

from keel.prompt_files import PromptFile
from tests.support.model import chat, messages, responses
from tests.support.model.prefix_law import Exchange, PrefixLaw
from tests.support.model.recorded import RecordedRequest
from tests.support.model.replies import Call, Cut, Drop, Fail, Hang, Raw, Reply, StreamError, Usage
from tests.support.model.rules import Rejected, require
from tests.support.model.server import Server

MODELS = {
    "messages": "anthropic/claude-opus-5-5",
    "responses": "openai/gpt-6.2-sol",
    "chat": "local/scripted",
}
WIRES = tuple(MODELS)

_BY_PATH = {wire.PATH: wire for wire in (messages, responses, chat)}
_prompt = PromptFile("titles")


class ScriptedModel:
    def __init__(self, *, late_system=False):
        self.requests = []
        """Every request that could be read, the rejected ones too."""
        self.titles = []
        """Requests for a session's title. They bypass `requests`, the script and the prefix law."""
        self.title = Fail(400, "No title is scripted.")
        """The reply to a request for a title."""
        self.default_reply = None
        """The reply when the script is empty."""
        self.window = 10**9
        """The size of the context window, in tokens of four bytes each."""
        self.allows_late_system = late_system
        """Whether Chat takes a system message after the first."""
        self._script = deque()
        self._law = PrefixLaw()
        self._allowance = 0
        self._failures = []
        self._rejections = []
        self._cache = set()
        self._call_ids = (f"call_{number}" for number in itertools.count(1))
        self._lock = threading.Lock()

    def __enter__(self):
        self._server = Server(self._answer)
        self.url = self._server.url
        return self

    def __exit__(self, *_):
        self._server.stop()

    def environment(self, wire="messages"):
        """Returns the variables that point Keel at this model. Chat needs `settings` as well."""
        return {
            "ANTHROPIC_BASE_URL": self.url,
            "ANTHROPIC_API_KEY": "scripted-anthropic-key",
            "OPENAI_BASE_URL": f"{self.url}/v1",
            "OPENAI_API_KEY": "scripted-openai-key",
            "KEEL_MODEL": MODELS[wire],
        }

    @property
    def settings(self):
        """A keel.json that defines the provider `local`, with no titles and no sandbox."""
        models = {"scripted": {"limit": {"context": 200_000}}}
        local = {"options": {"baseURL": f"{self.url}/v1"}, "models": models}
        return {"provider": {"local": local}, "titles": False, "sandbox": {"enabled": False}}

    def script(self, *replies):
        """Appends replies: each a block, a list of blocks, a `Reply`, a fault, or a function
        from the `RecordedRequest` request to one of those."""
        self._script.extend(replies)

    def allow_new_prefix(self, times=1):
        """Expects that many breaks of the prefix law, or any number for None."""
        with self._lock:
            self._allowance += math.inf if times is None else times

    def forget(self):
        """Clears the recorded requests, which would slow down the later rounds of a long test."""
        with self._lock:
            self.requests, self._law = [], PrefixLaw()

    def take_rejections(self):
        """Returns the messages of the 400s so far, which then no longer fail the test."""
        with self._lock:
            taken, self._rejections = self._rejections, []
        return taken

    def verify(self):
        problems = [*self._failures, *(f"Rejected: {reason}" for reason in self._rejections)]
        if self._script:
            problems.append(f"Unused script: {list(self._script)}")
        if 0 < self._allowance < math.inf:
            problems.append(f"A new prefix was allowed {self._allowance} more time(s) than it came")
        if problems:
            raise AssertionError("\n".join(problems))

    def _answer(self, connection, raw):
        wire = _BY_PATH.get(connection.path.partition("?")[0])
        if wire is None:
            connection.do_GET()
            return
        headers = {name.lower(): value for name, value in connection.headers.items()}
        try:
            with self._lock:
                request = self._admit(wire, raw, headers)
                number = len(self.requests) - 1
                if request in self.titles:
                    step = self.title
                else:
                    self._check_prefix_law(request, number)
                    step = self._script.popleft() if self._script else self.default_reply
        except Rejected as rejection:
            self._rejections.append(str(rejection))
            reply = Fail(400, str(rejection), rejection.code)
        else:
            reply = self._resolve(step, request, number)

        match reply:
            case Fail(status, message, code, extra):
                connection.send_json(status, wire.error(status, message, code), extra)
            case Raw(status, body, extra):
                connection.send_body(status, body.encode() if type(body) is str else body, extra)
            case _:
                self._stream(connection, wire, Exchange(number, request, reply))

    def _admit(self, wire, raw, headers):
        try:
            body = json.loads(raw.decode())
            json.dumps(body, ensure_ascii=False).encode()  # Finds escaped lone surrogates.
        except ValueError as error:
            raise Rejected(f"The request body is not valid JSON in UTF-8: {error}") from None
        request = RecordedRequest(wire.NAME, raw, body, headers)
        try:
            wire.read(request)
            (self.titles if request.system == _prompt("system") else self.requests).append(request)
            require(body["model"], "model: Field required")
            require(body.get("stream") is True, "the scripted model only streams")
            wire.check(request, self.allows_late_system)
        except (KeyError, TypeError, AttributeError) as error:
            raise Rejected(f"A field is missing or has the wrong type: {error!r}") from None
        if request.tokens > self.window:
            raise wire.overflow(request.tokens, self.window)
        return request

    def _check_prefix_law(self, request, number):
        if breach := self._law.find_violation(request):
            if self._allowance:
                self._allowance -= 1
            else:
                self._failures.append(f"Prefix law: request {number} {breach}")

    def _resolve(self, step, request, number):
        try:
            while callable(step):
                step = step(request)
        except Exception:
            return self._give_up(f"The script failed on request {number}: {traceback.format_exc()}")
        if step is None:
            return self._give_up(
                f"The script ran out at request {number}: {request.latest[-400:]!r}"
            )
        if isinstance(step, Fail | Raw):
            return step
        # A copy, because a reply may be used again and then needs new call ids.
        reply = copy.copy(step) if isinstance(step, Reply) else Reply(step)
        with self._lock:
            reply.blocks = [self._identified(block) for block in reply.blocks]
        return reply

    def _give_up(self, failure):
        self._failures.append(failure)
        return Fail(400, failure)

    def _identified(self, block):
        if not isinstance(block, Call):
            return block
        call_id = next(self._call_ids) if block.id is None else block.id
        return Call(block.name, _id=call_id, _raw=block.arguments)

    def _stream(self, connection, wire, exchange):
        reply = exchange.reply
        with self._lock:
            usage = self._usage(exchange.request, reply)
            if exchange.request not in self.titles:
                self._law.exchanges.append(exchange)
        events, ending = wire.stream(exchange.request, reply, usage, exchange.number)
        connection.begin_stream()
        connection.send_events(events)
        if isinstance(reply, Hang):
            reply.reached.set()
        match reply:
            case Drop():
                connection.close_connection = True
                return
            case Hang() if not connection.stays_until(reply.released):
                connection.close_connection = True
                return
            case StreamError():
                connection.send_events([wire.stream_error(reply.message, reply.code)])
            case Cut():
                pass
            case _:
                exchange.finished = True
                connection.send_events(ending)
        connection.end_stream()

    def _usage(self, request, reply):
        key, cached = None, 0
        for part in request.prompt:
            key = hash((key, part))
            if key in self._cache:
                cached += len(part[1].encode())
            self._cache.add(key)
        if reply.usage != "measured":
            return Usage() if reply.usage == "zeros" else reply.usage
        written = "".join(
            block.arguments if isinstance(block, Call) else getattr(block, "text", block)
            for block in reply.blocks
        )
        read = min(cached // 4, request.tokens)
        output = max(len(written.encode(errors="replace")) // 4, 1)
        return Usage(fresh=request.tokens - read, output=output, cache_read=read)
