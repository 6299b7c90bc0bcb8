"""The objects and plain data that `Keel` takes and returns."""

from keel.agent.prompting.comments import PromptComment, find_comment_at
from keel.agent.prompting.submission import (
    Draft,
    EditorFocus,
    FocusDiagnostic,
    PastedImage,
    Selection,
    Submission,
)
from keel.agent.undo import UndoResult
from keel.app.actions import ActionName, StartedAction
from keel.app.approvals import ListedApproval
from keel.app.changes import HunkFilter, Patch
from keel.app.chat import ChatItem, ChatUpdate, ItemDetail, split_place
from keel.app.completion import Completion
from keel.app.doctor.report import run_checks
from keel.app.inspector import is_read_by_keel
from keel.app.page_contents import PageContents
from keel.app.pages import (
    PAGE_SCHEME,
    BeforePage,
    ChangesPage,
    ContextPage,
    OutputPage,
    Page,
    QuestionPage,
    TranscriptPage,
    output_uri,
    page_uri,
    parse_page_path,
)
from keel.app.project import Project, ProviderInfo
from keel.app.review_items import ChangedFile, Hunk, PendingFile
from keel.app.session import PastPrompt, QueuedPrompt, Session
from keel.app.sessions import ExportFormat
from keel.app.status import Status
from keel.app.undo_offers import UndoAttempt
from keel.app.views.context_report import ContextReport, render_context_report, render_ledger
from keel.app.views.timeline import changed_names
from keel.changes.reviewing.results import Conflict, LeftFile, RestoredFile
from keel.config.findings import Finding
from keel.conversation.model_request import Effort
from keel.conversation.usage import UsageTotal
from keel.store.store import Delivery, SessionInfo, SessionKind
from keel.tools.jobs import Job
