"""A model that does next to nothing, and notes when each request arrives."""

import json
import time
from collections import deque
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import count

from tests.support.model import Call
from tests.support.model.server import Connection, Server

NAME = "anthropic/claude-opus-5-5"


@dataclass(frozen=True)
class Ticking:
    """A reply whose words are the times at which they were sent."""

    words: int
    pause: float = 0.005


class Model:
    def __init__(self) -> None:
        self.script: deque[Call | Ticking] = deque()
        """When the script is empty, the reply is one word."""
        self.arrived: list[float] = []
        self.answered: list[float] = []
        self._ids = count()
        self._server = Server(self._answer)
        self.stop = self._server.stop
        self.environment = {
            "ANTHROPIC_BASE_URL": self._server.url,
            "ANTHROPIC_API_KEY": "none",
            "KEEL_MODEL": NAME,
        }

    def gaps(self, first: int) -> list[float]:
        """Return the times between each answer and the next request, from request `first` on."""
        pairs = zip(
            self.answered[first - len(self.arrived) :], self.arrived[first + 1 :], strict=False
        )
        return [arrived - answered for answered, arrived in pairs]

    def _answer(self, connection: Connection, body: bytes) -> None:
        self.arrived.append(time.monotonic())
        connection.begin_stream()
        for event in self._events(self.script.popleft() if self.script else None, len(body) // 4):
            connection.send_events([f"event: {event['type']}\ndata: {json.dumps(event)}\n\n"])
        self.answered.append(time.monotonic())
        connection.end_stream()

    def _events(self, reply: Call | Ticking | None, tokens: int) -> Iterator[dict[str, object]]:
        def delta(**fields: str) -> dict[str, object]:
            return {"type": "content_block_delta", "index": 0, "delta": fields}

        usage = {"input_tokens": 1, "cache_read_input_tokens": tokens, "output_tokens": 9}
        yield {"type": "message_start", "message": {"usage": usage}}
        if isinstance(reply, Call):
            block = {"type": "tool_use", "id": f"call_{next(self._ids)}", "name": reply.name}
            yield {"type": "content_block_start", "index": 0, "content_block": block}
            yield delta(type="input_json_delta", partial_json=reply.arguments)
        else:
            block = {"type": "text", "text": ""}
            yield {"type": "content_block_start", "index": 0, "content_block": block}
            for _ in range(reply.words if reply else 1):
                yield delta(type="text_delta", text=f"{time.monotonic():.4f} ")
                time.sleep(reply.pause if reply else 0)
        yield {"type": "content_block_stop", "index": 0}
        stop = "tool_use" if isinstance(reply, Call) else "end_turn"
        yield {"type": "message_delta", "delta": {"stop_reason": stop}, "usage": usage}
        yield {"type": "message_stop"}
