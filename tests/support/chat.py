"""A client's copy of the chat, updated as docs/protocol.md describes."""


class ChatClient:
    def __init__(self):
        self.by_index, self.updates, self.status, self.change_notifications = {}, [], {}, 0

    def listen(self, client):
        client.feature("keel/chat")(lambda params: self._update(_plain(params)))
        client.feature("keel/status")(lambda params: setattr(self, "status", _plain(params)))
        client.feature("keel/changes")(
            lambda _: setattr(self, "change_notifications", self.change_notifications + 1)
        )

    @property
    def items(self):
        return [self.by_index[index] for index in sorted(self.by_index)]

    def of(self, kind):
        return [item for item in self.items if item["kind"] == kind]

    def index(self, text):
        return next(index for index, item in self.by_index.items() if text in item["text"])

    def _update(self, update):
        self.updates.append(update)
        kept = {} if update.get("reset") else self.by_index
        self.by_index = {index: item for index, item in kept.items() if index < update["length"]}
        for change in update["changes"]:
            if "item" in change:
                self.by_index[change["index"]] = dict(change["item"])
            else:
                self.by_index[change["index"]]["text"] += change["append"]
        assert sorted(self.by_index) == list(range(update["first"], update["length"]))


def _plain(value):
    """pygls gives named tuples for a method that it does not know."""
    if hasattr(value, "_asdict"):
        value = value._asdict()
    if isinstance(value, dict):
        return {key: _plain(item) for key, item in value.items()}
    assert value is not None
    return [_plain(item) for item in value] if isinstance(value, list) else value
