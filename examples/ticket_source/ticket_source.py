"""A Context Source that tells the model which ticket is named in the project's TICKET file."""

from keel.context.source import Scope, Source


class Ticket(Source[int]):
    key = "example/ticket"
    label = "Current ticket"
    value_type = int

    def load(self, scope: Scope) -> int | None:
        file = scope.home / "TICKET"
        return int(file.read_text()) if file.exists() else None

    def baseline(self, value: int) -> str:
        return f"The user is working on ticket {value}."

    def update(self, old: int, new: int) -> str:
        return f"The user has moved from ticket {old} to ticket {new}."
