"""Today's date, in the user's time zone."""

import datetime

from keel.context.source import Scope, Source
from keel.wording import Wording

_say = Wording("sources/date")


class Date(Source[datetime.date]):
    key = "keel/date"
    label = "Date"
    value_type = datetime.date
    authority = True

    def load(self, scope: Scope) -> datetime.date:
        return datetime.date.today()

    def baseline(self, value: datetime.date) -> str:
        return _say("today", date=value.isoformat())

    def update(self, old: datetime.date, new: datetime.date) -> str:
        return _say("changed", date=new.isoformat())
