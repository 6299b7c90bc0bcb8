"""The context source for today's date, in the user's time zone."""

import datetime

from keel.context.source import Scope, Source
from keel.prompt_files import PromptFile

_prompt = PromptFile("sources/date")


class DateSource(Source[datetime.date]):
    key = "keel/date"
    label = "Date"
    value_type = datetime.date
    authority = True

    def load(self, scope: Scope) -> datetime.date:
        return datetime.date.today()

    def baseline(self, value: datetime.date) -> str:
        return _prompt("today", date=value.isoformat())

    def update(self, old: datetime.date, new: datetime.date) -> str:
        return _prompt("changed", date=new.isoformat())
