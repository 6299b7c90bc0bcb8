"""The parts of one editor connection that request and command handlers work with."""

from dataclasses import dataclass

from keel.api import BackgroundTasks, Keel
from keel.lsp.client import Client
from keel.lsp.diagnostics import Diagnostics
from keel.lsp.documents import Documents
from keel.lsp.pages import Pages
from keel.lsp.places import Places
from keel.lsp.progress import TurnReporter
from keel.lsp.questions import Questions
from keel.lsp.settings_request import SettingsRequest


@dataclass(frozen=True, slots=True)
class Connection:
    keel: Keel
    client: Client
    documents: Documents
    pages: Pages
    places: Places
    questions: Questions
    diagnostics: Diagnostics
    reporter: TurnReporter
    settings: SettingsRequest
    tasks: BackgroundTasks
